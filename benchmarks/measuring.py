"""Clocks, memory gauges, fresh processes and table rows. Memory is read from Linux's /proc."""

import gc
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # how far the process's peak rose above where it stood before
    bytes_read: int


def _reading(file: str, field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self", file).read_text())
    return int(found[1]) if found else 0


def measure(work: Callable[[], Any]) -> tuple[Any, Cost]:
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident, read = _reading("status", "VmRSS"), _reading("io", "rchar")
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    growth = (_reading("status", "VmHWM") - resident) * 1024 / 1e6
    return result, Cost(seconds, growth, _reading("io", "rchar") - read)


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with new_process() as process:
        return process.submit(function, *arguments).result()


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.1f} ms"


def verdict(holds: bool) -> str:
    return "yes" if holds else "**no**"
