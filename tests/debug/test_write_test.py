import importlib
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.runs import counted1, counted2

import flyte_nb as fnb

MODULE = """
import enum, dataclasses, typing, pandas as pd
class Tide(enum.Enum):
    EBB = "falling"
    FLOOD = "rising"
@dataclasses.dataclass
class Fit:
    slope: float
class Own(typing.NamedTuple):
    n: int
    tide: Tide
class Net:
    def __init__(self, mesh): self.mesh = mesh
    def __eq__(self, other): return self.mesh == other.mesh
answer = None
def test_tides(n: int): return answer
def words(n: int) -> typing.Iterator[str]: yield from answer
"""


@pytest.fixture
def tides(monkeypatch, tmp_path):
    Path("tides.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("tides")
    del sys.modules["tides"]


def run_test(path):
    [test] = [each for name, each in runpy.run_path(str(path)).items() if name.startswith("test")]
    test()


def test_it_fails_until_the_task_is_mended_wherever_it_is_moved(sdk, recorded):
    sdk.broken.add(2)
    bad = recorded(sdk.share, "run", rows=3, bys=[2]).failed[0]
    path = fnb.write_test("tests/test_split.py", sdk.split, bad, expected=18)
    assert path.read_text().splitlines()[4:] == [
        f"from {sdk.__name__} import split",
        "",
        'DATA = Path(__file__).with_name("test_split_data")',
        "",
        "",
        "def test_split_is_right():",
        '    assert fnb.call(split, DATA / "inputs.json") == 18',
    ]
    shutil.rmtree("run"), Path("tests").rename("moved")
    with pytest.raises(ValueError, match="cannot split"):
        run_test("moved/test_split.py")
    sdk.broken.clear()
    run_test("moved/test_split.py")


def test_a_workflow_and_an_earlier_runs_outputs(sdk, recorded):
    run = recorded(sdk.share, rows=3, bys=[1, 2])
    run_test(fnb.write_test("test_share.py", sdk.share, run, expected=run))
    run_test(fnb.write_test("test_land.py", sdk.land, run["land"], expected=run["land"]))


@pytest.mark.filterwarnings("ignore::flyte_nb.PickleFallbackWarning")
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("0", "1"),
        ("'a\\'\"\\n'", "''"),
        ("float('nan')", "1.0"),
        ("list(range(99))", "[]"),
        ("Tide.EBB", "Tide.FLOOD"),
        ("Fit(1.5)", "Fit(2.5)"),
        ("Own(1, Tide.EBB)", "Own(2, Tide.EBB)"),
        ("Net(3)", "Net(4)"),
        ("pd.DataFrame({'kg': [1]})", "pd.DataFrame({'kg': [2]})"),
    ],
)
def test_any_value_can_be_expected(tides, right, wrong):
    tides.answer = eval(right, vars(tides))
    fnb.configure(target="flytekit")
    inputs = fnb.save("inputs.pb", {"n": 1})
    path = fnb.write_test("test_a.py", tides.test_tides, inputs, expected=tides.answer)
    fnb.configure(target=None)
    run_test(path)
    tides.answer = eval(wrong, vars(tides))
    with pytest.raises(AssertionError):
        run_test(path)


def test_an_iterator_is_expected_by_its_items(tides):
    tides.answer = ["ebb"]
    run_test(
        fnb.write_test("test_a.py", tides.words, fnb.save("in.pb", {"n": 1}), expected=["ebb"])
    )


def test_data_in_a_bucket_is_copied(bucket, s3):
    fnb.configure(raw_data_prefix=bucket)
    inputs = fnb.save(f"{bucket}/inputs.pb", {"fish": pd.DataFrame({"kg": [12]}), "by": 4})
    path = fnb.write_test("test_split.py", counted1.split, inputs, expected=3)
    s3.rm(s3.find(bucket))
    fnb.configure(raw_data_prefix=None)
    run_test(path)


def test_only_the_custom_context_that_the_task_reads_goes_along(recorded):
    action = recorded(counted2.sets_scale, scale="3")["scaled"]
    with pytest.warns(UserWarning, match="custom context scale$"):
        run_test(fnb.write_test("test_a.py", counted2.scaled, action, expected=6))
    assert "hunter2" not in Path("test_a_data/inputs.json").read_text()


def test_nothing_is_overwritten_or_left_half_written():
    inputs = fnb.save("inputs.pb", {"fish": pd.DataFrame({"kg": [12]}), "by": 4})
    Path("test_a.py").write_text("mine"), Path("test_b_data").mkdir()

    def local(fish, by): ...

    in_a_cell = {"__name__": "__main__"}
    exec("def split(fish, by): ...", in_a_cell)
    shutil.rmtree("flyte_data")
    before = sorted(Path().rglob("*"))
    for name, function, message in [
        ("test_a.py", counted1.split, "exists"),
        ("test_b.py", counted1.split, "exists"),
        ("test_c.txt", counted1.split, "a local .py file"),
        ("test_c.py", local, "cannot import it"),
        ("test_c.py", in_a_cell["split"], "in a cell"),
        ("test_c.py", counted1.total, "parts: missing"),
        ("test_c.py", counted1.split, "fish"),
    ]:
        with pytest.raises(fnb.FlyteNbError, match=message):
            fnb.write_test(name, function, inputs)
    assert (sorted(Path().rglob("*")), Path("test_a.py").read_text()) == (before, "mine")
