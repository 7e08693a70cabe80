"""Files that format version 1 wrote. Every later release must open them: never rewrite them."""

import dataclasses
import datetime as dt
from decimal import Decimal
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.storage.resolver import import_mappings
from flyte_nb.values.equality import differences

STORED = Path(__file__).parent / "stored" / "v1"
WRITTEN_AT = "/tmp/flyte-stored"


@dataclasses.dataclass
class Adam:
    rate: float


@dataclasses.dataclass
class Sgd:
    rate: float


@dataclasses.dataclass
class Fit:
    optimiser: Adam | Sgd
    started: dt.datetime
    extra: dict


WHEN = dt.datetime(2030, 6, 1, 12, tzinfo=ZoneInfo("Europe/Oslo"))
FRAME = pd.DataFrame(
    {
        "code": pd.array(["007", "NA", None], "string[pyarrow]"),
        2030: pd.Categorical([5, 3, 5], categories=[1, 3, 5], ordered=True),
        "price": [Decimal("1.5"), Decimal("20.05"), None],
        "cells": [{"cod": 2}, (1, 2), 2**70],
    },
    index=pd.date_range(WHEN, periods=3, name="day", unit="us"),
)
FRAME.attrs = {"unit": "crates"}
VALUES = {
    "naive": (dt.datetime, WHEN.replace(tzinfo=None)),
    "fit": (Fit, Fit(Sgd(0.5), WHEN, {"shape": (4, 3), (0, 1): dt.date(2030, 1, 2)})),
    "twin": (Adam | Sgd, Sgd(0.1)),
    "parquet": (pd.DataFrame, FRAME),
    "csv": (Annotated[pd.DataFrame, "csv"], FRAME),
}


@pytest.mark.parametrize("form", ["pb", "json", "yaml", "txtpb"])
def test_literal_files_and_their_datasets_open_whole(form):
    fnb.RemoteFSPathResolver.add_prefix_mapping(WRITTEN_AT, STORED)
    literals = fnb.load(STORED / f"inputs.{form}")
    assert list(literals) == list(VALUES)
    for name, (python_type, value) in VALUES.items():
        assert list(differences(value, literals.value(name, python_type))) == []


def test_exported_mappings_import():
    import_mappings((STORED / "mappings.json").read_text())
    resolve = fnb.RemoteFSPathResolver.resolve_remote_path
    assert (resolve("flyte://data/a"), resolve("s3://old/b")) == ("s3://bucket/a", "s3://new/b")


def test_pickles_of_our_own_classes_open_though_modules_have_moved():
    stored = fnb.load(STORED.parent / "v1_pickles" / "own_classes.pb")
    assert stored.value("literals", allow_pickle=True).value("o0") == 3
    assert stored.value("file", allow_pickle=True).format == "csv"
    assert stored.value("table", allow_pickle=True).uri == "a.csv"
