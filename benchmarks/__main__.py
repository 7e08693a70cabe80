"""``make bench``, or ``make bench ONLY="speed scale"``, prints Markdown tables."""

import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

from support.offline import stay_on_this_machine

PARTS = (
    "speed",
    "scale",
    "worst_cases",
    "explorer",
    "previews",
    "remote_tables",
    "whole_runs",
    "many_runs",
    "explain",
    "replay",
)

stay_on_this_machine()
os.environ["TQDM_DISABLE"] = "1"  # progress bars would break up the tables
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        importlib.import_module(f"benchmarks.{name}").run(Path(folder))
