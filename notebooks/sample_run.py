"""Runs the first tutorial's workflow twice, and leaves the files that Flyte 1 would.

Run it as a script for a ``sample_run`` folder to open in JupyterLab's file browser.
"""

import shutil
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flyteidl2.core.execution_pb2 import ErrorDocument
from forecasting import collect, order, train

import flyte_nb as fnb


def write(folder: str | Path) -> None:
    for name, rate in (("yesterday", 0.5), ("today", 5.0)):
        shutil.rmtree(Path(folder, name), ignore_errors=True)
        with warnings.catch_warnings(action="ignore", category=fnb.PickleFallbackWarning):
            _execute(Path(folder, name), weeks=52, rate=rate)


def _execute(run: Path, weeks: int, rate: float) -> None:
    fnb.save(run / "start-node/data/0/outputs.pb", {"weeks": weeks, "rate": rate})
    (sales,) = _node(run / "collect", collect, weeks=fnb.to_literal(weeks))
    model, _ = _node(run / "train", train, sales=sales, rate=fnb.to_literal(rate))
    if crates := _node(run / "order", order, model=model, week=fnb.to_literal(weeks)):
        fnb.save(run / "end-node/data/0/outputs.pb", {"o0": crates[0]})


def _node(folder: Path, task: Callable[..., Any], **inputs: Any) -> list[Any]:
    """The task's outputs, or none if it fails."""
    try:
        result = fnb.call(task, fnb.save(folder / "data/inputs.pb", inputs))
    except Exception as error:
        fnb.save(folder / "data/0/error.pb", _error_document(error))
        return []
    results = result if isinstance(result, tuple) else [result]
    outputs = {f"o{position}": value for position, value in enumerate(results)}
    return list(fnb.save(folder / "data/0/outputs.pb", outputs, copy_data=True).values())


def _error_document(error: Exception) -> ErrorDocument:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = (Path(frame.filename).name, frame.lineno, frame.name, frame.line)
    lines = [*traceback.format_list([place]), *traceback.format_exception_only(error)]
    message = "".join(["Traceback (most recent call last):\n", *lines])
    return ErrorDocument(error={"code": type(error).__name__, "message": message, "origin": "USER"})


if __name__ == "__main__":
    write(Path(__file__).parent / "sample_run")
