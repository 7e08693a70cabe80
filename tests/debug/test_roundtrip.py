import collections
import dataclasses
from pathlib import Path

import pandas as pd

import flyte_nb as fnb


class Model:
    def __init__(self):
        self.weights = [1, 2]


@dataclasses.dataclass
class Run:
    table: pd.DataFrame
    log: fnb.File
    wrapped: fnb.DataFrame
    model: Model


def test_a_report_says_what_was_pickled_and_stored():
    Path("log.txt").write_text("ok")
    frame = pd.DataFrame({"n": [1]})
    report = fnb.roundtrip(Run(frame, fnb.File("log.txt"), fnb.DataFrame(frame), Model()))
    assert (report.exact, report.changes) == (True, [])
    assert report.pickled == ["value.model"]
    assert list(report.stored) == ["value.table", "value.log", "value.wrapped"]
    assert report.value.model.weights == [1, 2]
    assert repr(report).startswith("Exact")


def test_a_change_has_its_place_and_its_warning():
    report = fnb.roundtrip([collections.OrderedDict(a=1)], list[dict[str, int]])
    assert not report.exact
    assert [change.path for change in report.changes] == ["value[0]"]
    assert "plain dict" in report.warnings[0]
    assert fnb.from_literal(report.literal) == report.value == [{"a": 1}]
