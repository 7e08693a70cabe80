"""``python -m benchmarks [speed] [scale] [explorer]`` prints Markdown tables."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import explorer, scale, speed

PARTS = {"speed": speed.run, "scale": scale.run, "explorer": explorer.run}

# Both SDKs would otherwise send telemetry, and progress bars would break up the tables.
os.environ.update(
    DO_NOT_TRACK="1",
    FLYTE_DISABLE_TELEMETRY="true",
    FLYTE_DISABLE_SENTRY="true",
    FLYTE_STATSD_DISABLED="true",
    AWS_EC2_METADATA_DISABLED="true",
    TQDM_DISABLE="1",
)
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        PARTS[name](Path(folder))
