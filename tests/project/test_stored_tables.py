"""Tables with hints of version 1. Every later release must open them: never rewrite them."""

import datetime as dt
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest

import flyte_nb as fnb
from flyte_nb.values.equality import differences

STORED = Path(__file__).parent / "stored" / "tables"
WHEN = dt.datetime(2030, 6, 1, 12, tzinfo=ZoneInfo("Europe/Oslo"))
FRAME = pd.DataFrame(
    {
        "code": pd.array(["007", 'a,"b"\n', None], "string[pyarrow]"),
        2030: pd.Categorical([5, 3, 5], categories=[1, 3, 5], ordered=True),
        "rate": [0.1, float("inf"), float("nan")],
        "wait": pd.array([1, None, -1], "timedelta64[ns]"),
        "price": [Decimal("1.5"), Decimal("20.05"), None],
        "cells": [{"cod": 2}, (1, 2), 2**70],
    },
    index=pd.date_range(WHEN, periods=3, name="day", unit="us"),
)
FRAME.attrs = {"unit": "crates"}
TABLE = pa.table(
    {
        "n": pa.array([255, None], pa.uint8()),
        "note": ["", None],
        "at": pa.array([1, None], pa.timestamp("ns", "Asia/Kolkata")),
        "day": [dt.date(2030, 1, 2), None],
        "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
    }
)
VALUES = {"frame": FRAME, "table": TABLE}


@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize("file_format", ["arrow", "csv", "jsonl"])
def test_a_table_opens_whole(file_format, name):
    stored = fnb.DataFrame(uri=STORED / f"{name}_{file_format}").open(type(VALUES[name]))
    assert list(differences(VALUES[name], stored.all_sync())) == []
