"""The values that the engines convert, and the multiples of flyte's speed to reach."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pydantic


@dataclasses.dataclass
class Point:
    id: int
    score: float
    label: str
    tags: list[str]


class PointModel(pydantic.BaseModel):
    id: int
    score: float
    label: str
    tags: list[str]


def points(cls: type) -> list[Any]:
    return [cls(id=n, score=n / 7, label=f"p{n}", tags=["a", "b"]) for n in range(10_000)]


def frame(rows: int, columns: int = 12) -> pd.DataFrame:
    """Integers, floats and repeated text in equal numbers."""
    rng = np.random.default_rng(0)
    words = pd.Series([f"station {n}" for n in range(500)])
    makers = [
        lambda: rng.integers(0, 10**9, rows),
        lambda: rng.random(rows),
        lambda: words.take(rng.integers(0, len(words), rows)).array,
    ]
    return pd.DataFrame({f"c{n}": makers[n % 3]() for n in range(columns)})


class Workload(NamedTuple):
    hint: Any
    build: Callable[[], Any]
    floors: tuple[float, float]  # for writing and for reading
    as_csv: bool = False


WORKLOADS = {
    "list[int], 100k": Workload(list[int], lambda: list(range(100_000)), (100, 100)),
    "list[str], 100k": Workload(list[str], lambda: [f"row {n}" for n in range(100_000)], (45, 40)),
    "dict[str, float], 100k": Workload(
        dict[str, float], lambda: {f"k{n}": n / 7 for n in range(100_000)}, (35, 25)
    ),
    "list[int | None], 20k": Workload(
        list[int | None], lambda: [n if n % 3 else None for n in range(20_000)], (20, 20)
    ),
    "dataclasses, 10k": Workload(list[Point], lambda: points(Point), (20, 20)),
    "pydantic models, 10k": Workload(list[PointModel], lambda: points(PointModel), (20, 15)),
    "Parquet, 2M × 12": Workload(pd.DataFrame, lambda: frame(2_000_000), (1.1, 1.2)),
    "CSV, 300k × 12": Workload(pd.DataFrame, lambda: frame(300_000), (6, 1.8), as_csv=True),
}
