"""Files are compared by what they hold."""

import gzip
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flyte_nb as fnb
from flyte_nb.compare import text_diffs


def compared(name, before, after, python_type=fnb.File, **options):
    for side, data in (("a", before), ("b", after)):
        Path(side).mkdir(exist_ok=True)
        Path(side, name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return fnb.diff(python_type(f"a/{name}"), python_type(f"b/{name}"), **options)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.csv", lambda frame: frame.to_csv(index=False)),
        ("t.tsv", lambda frame: frame.to_csv(index=False, sep="\t")),
        ("t.csv.gz", lambda frame: gzip.compress(frame.to_csv(index=False).encode())),
        ("t.jsonl", lambda frame: frame.to_json(orient="records", lines=True)),
        ("nameless", lambda frame: frame.to_parquet()),
    ],
)
def test_a_file_that_holds_a_table_is_compared_by_rows(name, pack):
    before = pd.DataFrame({"id": [1, 2], "kg": [1.5, 2.5]})
    after = pd.DataFrame({"id": [2, 1], "kg": [2.75, 1.5]})
    (change,) = compared(name, pack(before), pack(after), key="id").changes
    assert change.table.samples == [("id=2", "kg", "2.5", "2.75")]
    assert not compared(name, pack(before), pack(after), key="id", tolerance=0.5)


def test_a_declared_format_makes_a_nameless_file_a_table():
    (change,) = compared("data", "n\n1\n", "n\n2\n", fnb.File["csv"]).changes
    assert change.table.values == {"n": 1}


def test_equal_rows_in_other_bytes_are_noted():
    report = compared("t.csv", "n,s\n1,a\n", 'n,s\r\n1,"a"\r\n')
    assert (bool(report), report.notes) == (False, ["The file holds equal values in other bytes."])


def test_a_damaged_table_is_still_compared():
    (change,) = compared(
        "t.parquet", b"PAR1" + bytes(range(200)), b"PAR1" + bytes(range(1, 201))
    ).changes
    assert "sha256" in change.before


def test_a_text_shows_its_changed_lines():
    log = [f"step {n}\n" for n in range(100_000)]
    later = [*log[:2], "retry\n", *log[2:90_000], "step nan\n", *log[90_001:-1]]
    report = compared("train.log", "".join(log), "".join(later))
    assert report.changes[0].lines == (
        (None, 3, "", "retry"),
        (90_001, 90_002, "step 90000", "step nan"),
        (100_000, None, "step 99999", ""),
    )
    assert "line 90,001 (now 90,002)" in repr(report)


@pytest.mark.parametrize(
    ("after", "detail", "shown"),
    [
        ("é\r\nb\r\n", "line endings", ()),
        ("é\nb\n".encode("utf-16"), "encoding", ()),
        ("é\nb", "1 line", ("'b\\n'", "'b'")),
        ("é \nb\n", "1 line", ("'é\\n'", "'é \\n'")),
    ],
)
def test_what_the_eye_would_miss_is_named(after, detail, shown):
    (change,) = compared("notes.txt", "é\nb\n", after).changes
    assert change.detail == detail
    assert tuple(text for line in change.lines for text in line[2:]) == shown


def test_stray_bytes_leave_a_log_text_and_can_differ():
    (change,) = compared("a.log", b"start\nprice 5\xa2\n", b"start\nprice 5\xa3\n").changes
    assert change.lines == ((2, 2, "price 5\\xa2", "price 5\\xa3"),)


def test_a_count_that_was_cut_short_says_so():
    (change,) = compared("a.txt", "a\n" * 5000, "b\n" * 5000).changes
    assert change.detail == "at least 1,000 lines"


lines = st.lists(st.sampled_from("abc"), max_size=12)


@given(lines, lines)
def test_the_lines_that_are_not_named_are_the_same(monkeypatch, a, b):
    monkeypatch.setattr(text_diffs, "_WINDOW_LINES", 3)
    named = list(text_diffs._changed_lines(a, b))
    rests = [
        [text for n, text in enumerate(side, 1) if n not in {line[column] for line in named}]
        for column, side in enumerate((a, b))
    ]
    assert rests[0] == rests[1]
