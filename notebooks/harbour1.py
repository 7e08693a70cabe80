"""The workflow that made the runs in ``runs/``. It needs flytekit."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from flytekit import map_task, task, workflow


@dataclass
class Fit:
    rate: float
    slope: float
    loss: float


@task
def land(day: int) -> pd.DataFrame:
    """From day 3 on, one boat reports a length of zero."""
    boats = np.arange(400)
    metres = 8.0 + boats % 20
    if day >= 3:
        metres[217] = 0
    return pd.DataFrame(
        {
            "boat": boats,
            "port": np.array(["Vik", "Nes"])[boats % 2],
            "metres": metres,
            "kg": 30.0 * metres,
        }
    )


@task
def enrich(catch: pd.DataFrame) -> pd.DataFrame:
    return catch.assign(density=catch.kg / catch.metres)


@task
def fit(catch: pd.DataFrame, rate: float) -> Fit:
    slope = float(catch.density.to_numpy().mean()) * rate
    return Fit(rate, slope, abs(30 - slope))


@task
def choose(fits: list[Fit]) -> Fit:
    return min(fits, key=lambda each: each.loss)


@task
def quota(slope: float, metres: int) -> int:
    return round(slope * metres)


@workflow
def season(day: int, rates: list[float]) -> int:
    fits = map_task(functools.partial(fit, catch=enrich(catch=land(day=day))))(rate=rates)
    return quota(slope=choose(fits=fits).slope, metres=12)
