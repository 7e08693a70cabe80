"""flytekit's tasks and workflows, for a staged cluster and for local runs."""

import functools
import sys
from pathlib import Path

import flytekit
import pandas as pd
from flytekit import FlyteFile, conditional, dynamic, map_task, task, workflow
from flytekit.core import legacy_map_task
from flytekit.exceptions.user import FlyteRecoverableException


@task(enable_deck=True, deck_fields=None)
def catch(rows: int) -> pd.DataFrame:
    flytekit.Deck("catch", "<p>a fine catch</p>")
    return pd.DataFrame({"weight": [6 * (n + 1) for n in range(rows)]})


@task
def split(fish: pd.DataFrame, divisor: int) -> int:
    return int(fish.weight.sum()) // divisor


@task
def invert(x: int) -> float:
    return 1 / x


@task
def scale(x: int, factors: list[int]) -> int:
    return x * sum(factors)


@task
def flaky(marker: str) -> str:
    if not Path(marker).exists():
        Path(marker).touch()
        raise FlyteRecoverableException("the line snapped")
    return "landed"


@task
def label(text: str) -> FlyteFile:
    path = Path(flytekit.current_context().working_directory, "label.txt")
    path.write_text(text)
    return FlyteFile(str(path))


@task
def read(file: FlyteFile) -> str:
    return Path(file).read_text()


@task
def complain(text: str) -> None:
    raise RuntimeError(text)


@task
def rest() -> None:
    pass


@task(cache=True, cache_version="1")
def cached(x: int) -> int:
    return x + 1


@task
def look_up(x: int) -> int:
    return {1: 1}[x] if x else sys.exit(3)


@task
def tidy(x: int) -> None:
    pass


@dynamic
def fan_out(x: int) -> list[float]:
    return [invert(x=x), invert(x=x + 1)]


@workflow
def labelled(text: str) -> str:
    return read(file=label(text=text))


@workflow
def share(rows: int, divisors: list[int]) -> list[int]:
    return map_task(functools.partial(split, fish=catch(rows=rows)))(divisor=divisors)


@workflow
def tolerant(xs: list[int]) -> list[float | None]:
    return map_task(invert, min_success_ratio=0.5)(x=xs)


@workflow
def legacy(xs: list[int]) -> list[float]:
    return legacy_map_task.map_task(invert)(x=xs)


@workflow
def nested(x: int) -> tuple[str, list[float], float]:
    text, many = labelled(text="perch"), fan_out(x=x)
    chosen = conditional("sign").if_(x > 0).then(invert(x=2)).else_().then(invert(x=4))
    return text, many, chosen


@workflow(on_failure=tidy)
def guarded(x: int) -> int:
    invert(x=1).with_overrides(node_name="first")
    conditional("sign").if_(x > 0).then(invert(x=2)).else_().then(invert(x=4))
    return look_up(x=x)
