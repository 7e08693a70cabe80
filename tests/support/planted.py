"""Pipelines that run under either SDK, each with faults that can be planted in it.

A pipeline is written once for both. The planted fault is no input, so a run does not give it away.
"""

import contextlib
import functools
import logging
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

import flyte_nb as fnb

planted = set()
steps = None  # calls a function as a task of the SDK in use
RATES = {"EUR": 1.0, "NOK": 0.085, "SEK": 0.088, "DKK": 0.134}


def chance(day, step):
    return np.random.default_rng([day, step])


# A shop: orders are priced, converted and summed. `note` and `discount` are always half empty.


def orders(day: int) -> pd.DataFrame:
    random = chance(day, 0)
    count = int(random.integers(1500, 3200)) // (20 if "truncated" in planted else 1)
    table = pd.DataFrame(
        {
            "order": np.arange(count) + 100_000 * day,
            "date": f"2026-03-{day % 28 + 1:02}",
            "sku": random.choice([f"sku-{n}" for n in range(60)], count),
            "currency": random.choice(list(RATES), count, p=[0.4, 0.3, 0.2, 0.1]),
            "status": random.choice(["paid", "open", "void"], count, p=[0.9, 0.07, 0.03]),
            "crates": random.integers(1, 9, count),
            "paid": random.lognormal(4, 0.6, count) * random.uniform(0.8, 1.25),
            "discount": np.where(random.random(count) < 0.5, random.random(count), np.nan),
            "note": np.where(random.random(count) < 0.5, "gift", None),
            "floor": random.integers(0, 9, count).astype(str),
        }
    )
    row = table.index[table.status == "paid"][17]
    changes = {
        "zero by zero": (["crates", "paid"], 0),
        "by zero": ("crates", 0),
        "null in the source": ("paid", np.nan),
        "unknown currency": ("currency", "XBT"),
        "text among numbers": ("floor", "n/a"),
    }
    for column, value in (changes[fault] for fault in planted & changes.keys()):
        table.loc[row, column] = value
    if "cents" in planted:
        table["paid"] *= 100
    if "cents in one currency" in planted:
        table.loc[table.currency == "DKK", "paid"] *= 100
    if "respelled" in planted:
        table["status"] = table.status.str.upper()
    if "never called so" in planted:
        table = table.rename(columns={"crates": "Crates"})
    return table


def catalogue(day: int) -> pd.DataFrame:
    table = pd.DataFrame({"sku": [f"sku-{n}" for n in range(60)], "kg": np.arange(60) + 0.5})
    if "repeated key" in planted:
        table = pd.concat([table, table.iloc[[7]]], ignore_index=True)
    return table.iloc[1:] if "unmatched key" in planted else table


def rates(day: int) -> pd.DataFrame:
    drift = chance(day, 1).uniform(0.97, 1.03, len(RATES))
    return pd.DataFrame({"currency": list(RATES), "rate": np.array(list(RATES.values())) * drift})


def vet(quotes: pd.DataFrame) -> pd.DataFrame:
    return quotes[quotes.currency != "SEK"] if "lost key" in planted else quotes.copy()


def clean(raw: pd.DataFrame) -> pd.DataFrame:
    kept = raw[raw.status.isin(["paid", "open"])]
    if "dropping rows" in planted:
        kept = kept.dropna(subset="discount")
    if "renamed" in planted:
        kept = kept.rename(columns={"crates": "boxes"})
    if "retyped" in planted:
        kept = kept.assign(paid=kept.paid.astype(str))
    if "emptied" in planted:
        kept = kept[kept.date == "never"]
    if "blanked" in planted:
        kept = kept.assign(note=None)
    return kept


def weigh(sales: pd.DataFrame, goods: pd.DataFrame) -> pd.DataFrame:
    return sales.merge(goods, on="sku", how="left")


def convert(sales: pd.DataFrame, quotes: pd.DataFrame) -> pd.DataFrame:
    rate = dict(zip(quotes.currency, quotes.rate, strict=True))
    euros = sales.paid * np.array([rate[currency] for currency in sales.currency])
    return sales.assign(euros=euros, floor=sales.floor.map(int))


def rate(sales: pd.DataFrame) -> pd.DataFrame:
    return sales.assign(per_crate=sales["euros"] / sales["crates"])


def inspect(raw: pd.DataFrame) -> pd.DataFrame:
    """A branch that feeds nothing, and always has a NaN."""
    return raw.head(300).assign(gap=raw.paid.head(300).diff())


def average(sales: pd.DataFrame) -> float:
    if sales.order.duplicated().any():
        raise ValueError("an order is counted twice")
    return float((sales.per_crate / sales.kg).to_numpy().mean())


def budget(mean: float, crates: int) -> int:
    return round(mean * crates)


def shop(day: int) -> int:
    raw = steps(orders, day=day)
    steps(inspect, raw=raw)
    sales = steps(weigh, sales=steps(clean, raw=raw), goods=steps(catalogue, day=day))
    sales = steps(convert, sales=sales, quotes=steps(vet, quotes=steps(rates, day=day)))
    return steps(budget, mean=steps(average, sales=steps(rate, sales=sales)), crates=1200)


# A model: readings become arrays, weights and records.


@dataclass
class Score:
    fold: int
    loss: float
    bias: float


def readings(day: int) -> pd.DataFrame:
    random = chance(day, 2)
    count = int(random.integers(800, 1300))
    heat, flow = random.normal(20, 4, count), random.gamma(3, 2, count)
    if "negative reading" in planted:
        flow[41] = -3.0
    if "stuck sensor" in planted:
        heat[:] = 20
    wear = 0.3 * heat + np.sqrt(abs(flow)) + random.normal(0, 0.2, count)
    return pd.DataFrame({"heat": heat, "flow": flow, "wear": wear})


def features(log: pd.DataFrame) -> np.ndarray:
    return np.column_stack([log.heat, np.log(log.flow), log.wear])


def scale(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(0)) / x.std(0) * (1000 if "rescaled" in planted else 1)


def train(x: np.ndarray) -> np.ndarray:
    weights, step = np.zeros(2), 50 if "diverging" in planted else 0.1 / x.var()
    for _ in range(300):
        weights -= step * x[:, :2].T @ (x[:, :2] @ weights - x[:, 2]) / len(x)
    return weights


def validate(x: np.ndarray, weights: np.ndarray) -> list[Score]:
    errors = np.array_split(x[:, :2] @ weights - x[:, 2], 5)
    errors[3] = errors[3][: 0 if "empty fold" in planted else None]
    return [Score(n, float((e**2).mean()), float(e.mean())) for n, e in enumerate(errors)]


def grade(scores: list[Score]) -> int:
    return round(100 * sum(score.loss for score in scores))


def model(day: int) -> int:
    x = steps(scale, x=steps(features, log=steps(readings, day=day)))
    return steps(grade, scores=steps(validate, x=x, weights=steps(train, x=x)))


# A sweep: one task over many settings.


@dataclass
class Setting:
    seed: int
    solver: str
    columns: str
    step: float


def settings(day: int) -> list[Setting]:
    grid = [(s, c) for s in ("lu", "qr", "chol") for c in ("narrow", "wide")] * 4
    sizes = chance(day, 3).uniform(0, 1, len(grid))
    return [Setting(day * 100 + n, *grid[n], float(sizes[n])) for n in range(len(grid))]


def solve(setting: Setting) -> float:
    fails = {
        "two settings": setting.solver == "chol" and setting.columns == "wide",
        "a large step": setting.step > 0.75,
        "flaky": setting.seed % 100 in (3, 10, 11, 20),
    }
    if any(fails.get(fault) for fault in planted):
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return 1 + setting.step


def best(losses: list[float | None]) -> float:
    return min(loss for loss in losses if loss is not None)


def sweep(day: int) -> float:
    return steps(best, losses=steps.map(solve, setting=steps(settings, day=day)))


class Fault(NamedTuple):
    pipeline: object
    task: str  # where the first finding belongs
    column: str | None = None
    needs_baseline: bool = False

    def is_first_in(self, report):
        first = next(iter(report.findings), None)
        task = first and first._clue.action.task.rpartition(".")[2]
        return task == self.task and self.column in (None, first.column)


FAULTS = {
    "zero by zero": Fault(shop, "rate", "per_crate"),
    "by zero": Fault(shop, "rate", "per_crate"),
    "null in the source": Fault(shop, "orders", "paid"),
    "unmatched key": Fault(shop, "weigh", "kg"),
    "repeated key": Fault(shop, "weigh", "sku"),
    "emptied": Fault(shop, "clean"),
    "unknown currency": Fault(shop, "orders", "currency"),
    "text among numbers": Fault(shop, "orders", "floor"),
    "lost key": Fault(shop, "vet", "currency"),
    "renamed": Fault(shop, "clean", "crates"),
    "never called so": Fault(shop, "orders"),
    "retyped": Fault(shop, "clean", "paid", needs_baseline=True),
    "cents": Fault(shop, "orders", "paid", needs_baseline=True),
    "cents in one currency": Fault(shop, "orders", "paid", needs_baseline=True),
    "dropping rows": Fault(shop, "clean", needs_baseline=True),
    "blanked": Fault(shop, "clean", "note", needs_baseline=True),
    "respelled": Fault(shop, "orders", "status", needs_baseline=True),
    "truncated": Fault(shop, "orders", needs_baseline=True),
    "negative reading": Fault(model, "features"),
    "stuck sensor": Fault(model, "scale"),
    "diverging": Fault(model, "train"),
    "empty fold": Fault(model, "validate"),
    "rescaled": Fault(model, "scale", needs_baseline=True),
    "two settings": Fault(sweep, "solve"),
    "a large step": Fault(sweep, "solve"),
}
PIPELINES = (shop, model, sweep)
SDKS = ("flytekit", "flyte")


class FlytekitSteps:
    def __call__(self, function, **inputs):
        return self.task(function)(**inputs)

    def map(self, function, **inputs):
        import flytekit

        return flytekit.map_task(self.task(function), min_success_ratio=0.1)(**inputs)

    @staticmethod
    @functools.cache
    def task(function):
        import flytekit

        return flytekit.task(function)


class FlyteSteps:
    def __call__(self, function, **inputs):
        return self.task(function)(**inputs)

    def map(self, function, **inputs):
        import flyte

        (values,) = inputs.values()
        results = flyte.map(self.task(function), values, return_exceptions=True)
        return [None if isinstance(result, Exception) else result for result in results]

    @classmethod
    @functools.cache
    def task(cls, function):
        return cls.environment().task(function)

    @staticmethod
    @functools.cache
    def environment():
        import flyte

        return flyte.TaskEnvironment("planted")


def record(sdk, pipeline, day, fault=None):
    """flyte must have been initialised."""
    import flyte
    import flytekit

    global steps
    steps = FlyteSteps() if sdk == "flyte" else FlytekitSteps()
    planted.clear()
    planted.update([fault] if fault else [])
    logging.disable()
    with (
        warnings.catch_warnings(action="ignore"),
        fnb.record() as run,
        contextlib.suppress(Exception),
    ):
        if sdk == "flyte":
            flyte.with_runcontext(mode="local").run(steps.task(pipeline), day)
        else:
            flytekit.workflow(pipeline)(day=day)
    logging.disable(logging.NOTSET)
    return run
