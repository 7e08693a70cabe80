import dataclasses
import datetime as dt
import json
import pickle
import shutil
from collections import OrderedDict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.views import MARKUP, columns_shown, root_shown, saved_size, text_shown

import flyte_nb as fnb
from flyte_nb.notebook.display import show
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.wire.pb import ErrorDocument, Literal


@dataclasses.dataclass
class Report:
    title: str
    table: pd.DataFrame
    notes: fnb.File
    folder: fnb.Dir


class Canary:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


class Model:
    def __init__(self, weights):
        self.weights = weights


def scores():
    return pd.DataFrame({"name": ["Ada", None, "Cy"], "score": [3, 1, 2], "note": ["", "x", "y"]})


def dataset_at(uri, file_format="parquet"):
    literal = Literal()
    literal.scalar.structured_dataset.uri = str(uri)
    literal.scalar.structured_dataset.metadata.structured_dataset_type.format = file_format
    return literal


def test_a_dataset_shows_its_facts_and_first_rows():
    literal = fnb.to_literal(scores())
    root = root_shown(literal)
    assert root["type"] == "DataFrame[parquet]"
    assert root["preview"].startswith("3 rows × 3 columns, ")
    assert root["facts"] == [("URI", literal.scalar.structured_dataset.uri)]
    assert root["table"]["rows"] == [["Ada", "3", ""], [None, "1", "x"], ["Cy", "2", "y"]]
    name, score, _ = root["table"]["columns"]
    assert (name["nulls"], score["min"], score["max"], score["type"]) == (1, "1", "3", "int64")


def test_a_projection_shows_what_it_keeps_and_marks_a_mismatch():
    literal = fnb.to_literal(scores(), Annotated[pd.DataFrame, OrderedDict(name=str, score=float)])
    columns = columns_shown(literal)
    assert [column["kept"] for column in columns.values()] == [True, True, False]
    assert (columns["name"]["mismatch"], columns["score"]["mismatch"]) == (False, True)
    assert "keeps name, score and drops note" in text_shown(literal)


def test_references_inside_a_record_are_followed():
    Path("tree").mkdir()
    Path("tree/notes.txt").write_text("hello")
    report = Report("q1", scores(), fnb.File("tree/notes.txt"), fnb.Dir("tree"))
    title, table, notes, folder = root_shown(fnb.to_literal(report))["children"]
    assert (title["preview"], table["table"]["rowCount"]) == ("'q1'", 3)
    assert (notes["preview"], folder["preview"]) == ("notes.txt, 5 B", "tree, 1 file of 5 B")


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (Model([1]), "Model"),
        (Model("x" * 50_000), "Model"),
        (np.arange(3), "ndarray"),
        ({1, 2}, "set"),
        ((1, "a"), "tuple"),
        ([Model(1)], "list"),
        (b"x" * 99_000, "bytes"),
        (pd.Series([1]), "Series"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_pickle_is_named_from_its_opcodes(value, name):
    assert root_shown(fnb.to_literal(value, Any))["preview"].split(",")[0].endswith(name)


def test_a_class_from_a_notebook_is_named_too():
    local = type("FromACell", (), {"__module__": "__main__"})
    assert root_shown(fnb.to_literal(local(), Any))["preview"].startswith("FromACell, ")


def test_showing_never_unpickles():
    literal = Literal()
    literal.scalar.binary.value = pickle.dumps(Canary())
    assert root_shown(literal)["kind"] == "pickle"
    assert not Path("unpickled").exists()


def test_missing_and_damaged_data_are_lines_in_the_view():
    literal = fnb.to_literal(scores())
    folder = Path(literal.scalar.structured_dataset.uri)
    (folder / "00000").write_bytes(b"PAR1 and no more")
    assert "not a whole Parquet file" in text_shown(literal)
    shutil.rmtree(folder)
    assert "does not exist" in text_shown(literal)
    literal.scalar.binary.tag, literal.scalar.binary.value = "msgpack", b"\x93\x01"
    assert "not valid msgpack" in text_shown(literal)
    assert "no value" in text_shown(Literal())


def test_only_named_buckets_are_read(bucket):
    fnb.configure(raw_data_prefix=bucket)
    literal = fnb.to_literal(scores())
    assert root_shown(literal)["table"]["rowCount"] == 3
    fnb.configure(raw_data_prefix=None)
    root = root_shown(literal)
    assert root["needsFetch"]
    assert "table" not in root


def test_a_password_in_a_uri_is_not_shown():
    shown = json.dumps(show(fnb.File("https://ada:hunter2@127.0.0.1:1/a?signature=hush")))
    assert "hunter2" not in shown
    assert "hush" not in shown


def test_an_alias_shows_both_uris():
    stored = fnb.to_literal(scores()).scalar.structured_dataset.uri
    fnb.RemoteFSPathResolver.add_mapping("flyte://data/scores", stored)
    facts = root_shown(dataset_at("flyte://data/scores"))["facts"]
    assert facts == [("URI", "flyte://data/scores"), ("resolves to", stored)]


def test_a_frame_in_memory_is_shown_without_being_stored():
    assert root_shown(fnb.DataFrame(scores()))["table"]["rows"][0] == ["Ada", "3", ""]
    assert not Path("flyte_data").exists()


def test_a_csv_shows_its_dialect():
    Path("sales.CSV").write_text("id;code\n1;007\n2;012\n")
    assert "semicolon" in text_shown(fnb.DataFrame(uri="sales.CSV"))
    assert "semicolon" in text_shown(fnb.to_literal(fnb.DataFrame(uri="sales.CSV")))


def test_facts_from_some_of_many_parts_are_labelled():
    Path("parts").mkdir()
    for part in range(40):
        pq.write_table(pa.table({"n": [part]}), f"parts/{part}.parquet")
    root = root_shown(dataset_at("parts"))
    assert root["table"]["rowCount"] is None
    assert root["notes"][0].startswith("Partial facts: from the first 16 of 40 parts")
    assert root["table"]["rows"] == [[str(n)] for n in range(5)]


def test_a_type_shows_its_fields():
    root = root_shown(fnb.to_literal_type(list[Report]))
    assert root["type"] == "list[Report]"
    fields = root["children"][0]["children"]
    assert [(f["name"], f["type"]) for f in fields[:2]] == [
        ("title", "string"),
        ("table", "DataFrame"),
    ]


def test_an_error_shows_its_message_and_traceback():
    document = ErrorDocument()
    document.error.code = "USER:RuntimeError"
    document.error.message = 'Trace:\n\n  File "t.py", line 3\n\nMessage:\n\n    ValueError: boom'
    root = root_shown(fnb.load(document))
    assert (root["kind"], root["preview"]) == ("error", "ValueError: boom")
    assert 'File "t.py", line 3' in root["text"]


def test_users_text_stays_text():
    frame = pd.DataFrame({MARKUP: [MARKUP]})
    html = show(
        fnb.save("a.pb", {MARKUP: {MARKUP: MARKUP}, "t": frame, "f": fnb.File(f"s3://b/{MARKUP}")})
    )
    assert "<img" not in html["text/html"]
    assert html["text/html"].count("&lt;img") >= 6


WIDE = {f"{'é' * 300}{n}": ["<" * 5000] * 6 for n in range(300)}


@pytest.mark.parametrize(
    "build",
    [
        lambda: list(range(100_000)),
        lambda: "x" * 10**6,
        lambda: WIDE,
        lambda: pd.DataFrame(WIDE),
        lambda: {str(n): pd.DataFrame(dict(list(WIDE.items())[:50])) for n in range(12)},
        lambda: [[[["&" * 500] * 9] * 9] * 9] * 9,
    ],
)
def test_a_saved_view_is_small_and_says_what_it_left_out(build):
    bundle = show(fnb.to_literal(build()))
    assert saved_size(bundle) < 50_000
    assert "…" in bundle["text/plain"]
    assert "cannot be shown" not in bundle["text/plain"]


@pytest.mark.parametrize(
    ("array", "texts"),
    [
        (pa.array([2**64 - 1, None], pa.uint64()), ["18446744073709551615", None]),
        (
            pa.array([float("nan"), float("-inf"), -0.0, 0.1], pa.float32()),
            ["NaN", "-inf", "-0.0", "0.1"],
        ),
        (
            pa.array([1], pa.timestamp("ns", "Asia/Kolkata")),
            ["1970-01-01 05:30:00.000000001+05:30"],
        ),
        (pa.array([1_608_822_900_000_000], pa.timestamp("ms")), ["52951-07-27 10:00:00"]),
        (pa.array([-1500, 90_000_000], pa.duration("ms")), ["-00:00:01.500", "1d 01:00:00"]),
        (pa.array([dt.date(1931, 2, 3)]), ["1931-02-03"]),
        (pa.array([{"a": [1, None], "b": "x"}, None]), ["{a: [1, null], b: 'x'}", None]),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), ["{'k': 1}"]),
        (pa.array(pd.period_range("2030-01", periods=1, freq="M")), ["2030-01"]),
        (pa.array([b"\xff"]), ["b'\\xff'"]),
    ],
)
def test_cells_are_shown_truly(array, texts):
    assert cell_texts(array) == texts


def test_footer_bounds_keep_nanoseconds_zones_and_unsigned_range():
    table = pa.table(
        {
            "t": pa.array([1, 2], pa.timestamp("ns", "Europe/Oslo")),
            "s": pa.array([1, 2], pa.timestamp("s")),
            "u": pa.array([1, 2**64 - 1], pa.uint64()),
        }
    )
    columns = columns_shown(fnb.to_literal(table))
    assert [column["max"] for column in columns.values()] == [
        "1970-01-01 01:00:00.000000002+01:00",
        "1970-01-01 00:00:02",
        "18446744073709551615",
    ]
