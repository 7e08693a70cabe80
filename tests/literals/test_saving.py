import datetime as dt
import json
import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import pandas as pd
import pytest
from flyteidl2.core.execution_pb2 import ErrorDocument
from flyteidl2.task.common_pb2 import Inputs
from support.sdks import shown

import flyte_nb as fnb
from flyte_nb import LossyConversionWarning, TypeTransformerFailedError
from flyte_nb.tree.relocation import references_in

NAMES = ["x.pb", "x.json", "x.yaml", "x.txtpb"]
FRAME = pd.DataFrame({"n": [1, 2]})
VALUES = {
    "z": [2**63 - 1, None],
    "y": {"lr": math.nan, "shape": (1, 2)},
    "floats": [math.nan, -math.inf, -0.0, 1e22, 5e-324, 0.1 + 0.2],
    "texts": ["", "no", "y", "null", "1e3", "2030-01-01", "é\0\n\x85 ", 'literals {\n  name: "a"'],
    "on": {"1": True, "null": False, "<<": True, "=": False},
    "naive": dt.datetime(2030, 1, 1),
    "span": dt.timedelta(seconds=-1.5),
    "empty": [[]],
    'é "quoted"': 1,
    "12": 1,
}


@dataclass
class Job:
    source: Optional[fnb.File]
    folder: fnb.Dir
    tables: list[pd.DataFrame]


@pytest.fixture
def job():
    Path("tree").mkdir()
    Path("tree/a.txt").write_text("a")
    return Job(fnb.File("tree/a.txt"), fnb.Dir("tree"), [FRAME])


def uris_in(literals):
    return [reference.uri for item in literals.values() for reference, _ in references_in(item)]


@pytest.mark.parametrize("target", ["flyte", "flytekit"])
@pytest.mark.parametrize("name", NAMES)
def test_every_form_keeps_values_and_order(name, target):
    fnb.configure(target=target)
    fnb.save(name, VALUES)
    loaded = fnb.load(name)
    assert [(n, shown(loaded.value(n))) for n in loaded] == [
        (n, shown(v)) for n, v in VALUES.items()
    ]


@pytest.mark.parametrize("name", NAMES)
def test_every_form_holds_an_error_a_context_and_nothing(name):
    error = ErrorDocument(error={"code": "E", "message": "boom", "kind": 1})
    fnb.save(name, fnb.load(error))
    assert fnb.load(name).error == error

    inputs = Inputs(
        literals=[{"name": "a", "value": fnb.to_literal(1)}], context=[{"key": "k", "value": "v"}]
    )
    fnb.save(name, inputs)
    fnb.save("again.pb", fnb.load(name))
    assert Inputs.FromString(Path("again.pb").read_bytes()) == inputs

    fnb.save(name, {})
    assert len(fnb.load(name)) == 0


@pytest.mark.parametrize(("target", "container"), [("flyte", list), ("flytekit", dict)])
def test_text_is_laid_out_for_the_target_or_as_it_was_loaded(target, container):
    fnb.configure(target=target)
    fnb.save("a.json", {"n": 1})
    fnb.configure(target="flyte" if target == "flytekit" else "flytekit")
    fnb.save("b.json", fnb.load("a.json"))
    assert type(json.loads(Path("b.json").read_text())["literals"]) is container


def test_unknown_binary_fields_are_kept_or_told():
    unknown = b"\xf8\x01\x01"
    inputs = Inputs(literals=[{"name": "a", "value": fnb.to_literal(1)}])
    inputs.literals[0].value.MergeFromString(unknown)
    loaded = fnb.load(data := inputs.SerializeToString() + unknown)
    fnb.save("x.pb", loaded)
    assert Path("x.pb").read_bytes() == data
    with pytest.warns(LossyConversionWarning, match="does not know"):
        fnb.save("x.json", loaded)


def test_unknown_text_fields_are_kept_or_told():
    one = {"scalar": {"primitive": {"integer": "1"}}}
    tree = {"literals": {"a": {**one, "future": 1}, "b": one}, "note": "mine"}
    loaded = fnb.load(json.dumps(tree).encode())
    fnb.save("x.json", loaded.replace("b", 1))
    assert json.loads(Path("x.json").read_text()) == tree
    with pytest.warns(LossyConversionWarning, match="does not know"):
        fnb.save("x.pb", loaded)


@pytest.mark.parametrize(
    ("values", "message"),
    [({"a": 1, "b": [2**64]}, r"^b\[0\]: "), ({1: 1}, "a str as each name"), ([1], "a mapping")],
)
def test_a_refusal_leaves_the_old_file(values, message):
    fnb.save("x.pb", {"old": 1})
    with pytest.raises(TypeTransformerFailedError, match=message):
        fnb.save("x.pb", values)
    assert list(fnb.load("x.pb")) == ["old"]


@pytest.mark.parametrize("remote", [False, True])
def test_copy_data_makes_a_file_that_stands_alone(job, remote, request):
    folder = request.getfixturevalue("bucket") if remote else str(Path("out").absolute())
    original = fnb.save(
        "x.pb", {"job": job, "table": FRAME, "big": fnb.to_literal("x" * 20_000, Any)}
    )
    before = uris_in(original)
    fnb.save(f"{folder}/inputs.pb", {**original, "fresh": Path("tree/a.txt")}, copy_data=True)
    for gone in ("flyte_data", "tree"):
        shutil.rmtree(gone)

    copied = fnb.load(f"{folder}/inputs.pb")
    assert [uri.startswith(f"{folder}/inputs_data/") for uri in uris_in(copied)] == [True] * 6
    back = copied.value("job", Job)
    assert Path(back.source).read_text() == Path(back.folder, "a.txt").read_text() == "a"
    assert back.tables[0].equals(FRAME)
    assert copied.value("table").equals(FRAME)
    assert copied.value("big") == "x" * 20_000
    assert uris_in(original) == before


def test_copy_data_names_what_is_missing(job):
    original = fnb.save("x.pb", {"job": job})
    Path(uris_in(original)[0]).unlink()
    with pytest.raises(FileNotFoundError, match=r"job\.source"):
        fnb.save("out/inputs.pb", original, copy_data=True)
    assert not Path("out/inputs.pb").exists()


def test_local_data_in_a_remote_file_is_told(job, bucket):
    with pytest.warns(LossyConversionWarning, match=r"job\.source.*a cluster cannot read"):
        fnb.save(f"{bucket}/inputs.pb", {"job": job})


def test_a_table_is_not_overwritten_by_a_literal_file():
    Path("mine.csv").write_text("n\n1\n")
    with pytest.raises(fnb.InvalidArgumentError, match=r"is no \.csv table"):
        fnb.save("mine.csv", {"n": 1})
    assert Path("mine.csv").read_text() == "n\n1\n"


def test_swapped_arguments_get_a_short_traceback():
    with pytest.raises(fnb.FlyteNbError, match="expected a path or a URI, found dict") as caught:
        fnb.save({"n": 1}, "inputs.pb")
    assert len(caught.traceback) == 1


def test_without_hints_the_literals_are_an_sdks_and_the_loss_is_named():
    values = {"config": {"shape": (2, 3), "name": "a"}, "n": 1}
    with pytest.warns(fnb.LossyConversionWarning, match=r"^config\.shape: without hints"):
        fnb.save("inputs.pb", values, hints=False)
    assert fnb.load("inputs.pb")["config"] == fnb.to_literal({"shape": [2, 3], "name": "a"})
    assert fnb.save("inputs.pb", {"n": 1}, hints=False).value("n") == 1
