"""Writes the files of a good and a failed run of the sixth tutorial's task.

Run it as a script for a ``sample_run`` folder to double-click in JupyterLab.
"""

from pathlib import Path

import pandas as pd
from flyteidl2.core.execution_pb2 import ErrorDocument

import flyte_nb as fnb

TRACEBACK = """\
Traceback (most recent call last):
  File "tasks.py", line 15, in forecast
    weight = config.scale / config.window
ZeroDivisionError: float division by zero"""


def write(folder: str | Path) -> None:
    sales = pd.DataFrame({"day": [1, 2, 3, 4], "sold": [4, 8, 6, 10]})
    result = pd.DataFrame({"day": sales.day, "expected": [2.0, 6.0, 7.0, 8.0]})
    corrected = sales.assign(sold=[4, 8, 6, 14])
    files = {
        "good/inputs.pb": {"sales": sales, "config": {"window": 2, "scale": 1.0}},
        "good/outputs.pb": {"o0": result},
        "failed/inputs.pb": {"sales": corrected, "config": {"window": 0, "scale": 1.0}},
        "failed/error.pb": ErrorDocument(
            error={"code": "ZeroDivisionError", "message": TRACEBACK, "origin": "USER"}
        ),
    }
    for name, values in files.items():
        fnb.save(Path(folder, name), values, copy_data=True)


if __name__ == "__main__":
    write(Path(__file__).parent / "sample_run")
