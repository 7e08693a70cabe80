"""``make bench``, or ``make bench ONLY="speed scale explorer"``, prints Markdown tables."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from support.offline import stay_on_this_machine

from benchmarks import explorer, scale, speed

PARTS = {"speed": speed.run, "scale": scale.run, "explorer": explorer.run}

stay_on_this_machine()
os.environ["TQDM_DISABLE"] = "1"  # progress bars would break up the tables
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        PARTS[name](Path(folder))
