"""An error's headline and the frames that are shown, for real exceptions."""

import contextlib
import traceback

import pandas as pd
import polars as pl
import pydantic
import pytest
from flytekit import task
from support.views import facts_of, root_shown

import flyte_nb as fnb
from flyte_nb import tracebacks


class Config(pydantic.BaseModel):
    rate: float


def shards():
    try:
        {}["tons"]
    except KeyError as error:
        raise ExceptionGroup("shards failed", [error, OSError("disk")]) from None


FAULTS = {
    "KeyError: 'tons'": lambda: pd.DataFrame({"kg": [1]})["tons"],
    'ValueError: time data "x"': lambda: pd.to_datetime(pd.Series(["2030-01-02", "x"])),
    "ColumnNotFoundError: ": lambda: pl.LazyFrame({"kg": [1]}).select("tons").collect(),
    "ValidationError: 1 validation error for Config": lambda: Config(),
    "ExceptionGroup: shards failed (2 sub-exceptions)": lambda: shards(),
}


@task
def failing(headline: str) -> None:
    FAULTS[headline]()


@pytest.mark.parametrize("headline", FAULTS)
def test_a_recorded_failure_opens_on_its_type_and_the_users_frames(headline):
    with contextlib.suppress(Exception), fnb.record() as run:
        failing(headline=headline)
    shown = root_shown(run)
    assert facts_of(shown)["error"].startswith(headline)
    assert "FAULTS[headline]()" in shown["text"]
    assert "site-packages" not in shown["text"]


@pytest.mark.parametrize("headline", FAULTS)
def test_a_traceback_is_found_in_a_log_and_nothing_else_is_taken(headline):
    with pytest.raises(Exception) as raised:  # noqa: PT011
        FAULTS[headline]()
    printed = "".join(traceback.format_exception(raised.value))
    log = f"password: hunter2\n{printed}[flyte] done\n"
    found = tracebacks.last_in_log(log, str(raised.value))
    assert found.strip() == printed.strip()
    assert tracebacks.headline(raised.type.__name__, found).startswith(headline)
    assert tracebacks.last_in_log(log, "another failure") is None


def test_the_layout_of_flytekit_1_13():
    frame = '  File "tasks.py", line 4, in find\n    return berths[name]\n'
    text = f"Traceback (most recent call last):\n\n    {frame}\nMessage:\n\n    KeyError: 'a'"
    assert tracebacks.exceptions("USER", text) == [("KeyError", "'a'", (("tasks.py", frame),))]


def test_a_maps_error_is_split_by_element():
    said = "[0-2][7]: the net tore\nbadly\n[4]: no fish\n"
    assert tracebacks.element_errors(said) == [
        ([range(3), range(7, 8)], "the net tore\nbadly"),
        ([range(4, 5)], "no fish"),
    ]
