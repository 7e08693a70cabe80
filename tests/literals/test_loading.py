import codecs
import datetime as dt
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from flyteidl2.core.execution_pb2 import ErrorDocument
from flyteidl2.core.literals_pb2 import LiteralMap
from hypothesis import given
from hypothesis import strategies as st
from support.sdks import literal, packed

import flyte_nb as fnb
from flyte_nb import UnreadableDataError

VALUES = {"y": 5, "at": dt.datetime(2030, 1, 2, tzinfo=dt.UTC), "answer": "no é"}
CAMEL = {
    "y": {"scalar": {"primitive": {"integer": "5"}}},
    "at": {"scalar": {"primitive": {"datetime": "2030-01-02T00:00:00Z"}}},
    "answer": {"scalar": {"primitive": {"stringValue": "no é"}}},
}
SNAKE = {
    name: {
        **json.loads(json.dumps(item).replace("stringValue", "string_value")),
        "hash": "",
        "metadata": {},
    }
    for name, item in CAMEL.items()
}
YAML = """\
literals:
  y: {scalar: {primitive: {integer: 5}}}
  at:
    scalar:
      primitive:
        datetime: 2030-01-02T00:00:00Z
  answer: {scalar: {primitive: {stringValue: no é}}}
"""
TEXT = """\
# from a notebook
literals {
  key: "y"
  value { scalar { primitive { integer: 5 } } }
}
literals {
  key: "at"
  value { scalar { primitive { datetime { seconds: 1893542400 } } } }
}
literals {
  key: "answer"
  value { scalar { primitive { string_value: "no \\303\\251" } } }
}
"""


def as_json(tree):
    return json.dumps(tree, indent=1, ensure_ascii=False)


FORMS = {
    "map.json": as_json({"literals": CAMEL}),
    "list.json": as_json({"literals": [{"name": n, "value": v} for n, v in CAMEL.items()]}),
    "reply.json": as_json(
        {"inputs": {"url": "", "bytes": "0"}, "full_inputs": {"literals": SNAKE}}
    ),
    "outputs.json": as_json({"full_inputs": None, "full_outputs": {"literals": SNAKE}}),
    "resource.json": as_json({"kind": "FlyteWorkflow", "inputs": {"literals": CAMEL}}),
    "inputs.YAML": YAML,
    "keys.txtpb": TEXT,
    "indented.txtpb": "".join(f"  {line}\n" for line in TEXT.splitlines()),
    "names.txtpb": TEXT.replace("key:", "name:"),
    "json-without-extension": as_json({"literals": CAMEL}),
    "yaml-without-extension": YAML,
    "text-named.pb": TEXT,
}
ENCODINGS = {
    "plain": str.encode,
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
}


def values(literals):
    return [(name, literals.value(name)) for name in literals]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", FORMS)
def test_every_text_form_gives_the_same_values_in_order(name, encoding):
    Path(name).write_bytes(ENCODINGS[encoding](FORMS[name]))
    assert values(fnb.load(name)) == list(VALUES.items())


def test_a_reply_with_both_sides_shows_both():
    def reply(inputs, outputs):
        sides = {"fullInputs": inputs, "fullOutputs": outputs}
        return as_json({side: {"literals": {name: CAMEL["y"]}} for side, name in sides.items()})

    assert list(fnb.load(reply("a", "o0").encode())) == ["a", "o0"]
    assert list(fnb.load(reply("a", "a").encode())) == ["inputs_a", "outputs_a"]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (LiteralMap(), []),
        (LiteralMap(literals={"a": fnb.to_literal([1])}), [("a", [1])]),
        *((fnb.to_literal(v), [("o0", v)]) for v in (True, 0, "text", None, [], ["a"], {"a": 1})),
        (packed({"a": 1}), [("o0", {"a": 1})]),
        (packed({"a": 1}).scalar.binary, [("o0", {"a": 1})]),
    ],
    ids=lambda argument: type(argument).__name__,
)
def test_binary_files_say_nothing_of_their_message(message, expected):
    Path("x.pb").write_bytes(message.SerializeToString())
    assert values(fnb.load(Path("x.pb"))) == values(fnb.load(message)) == expected
    assert fnb.load("x.pb").error is None


@pytest.mark.parametrize("name", ["error.pb", "renamed.pb"])
@pytest.mark.parametrize(
    "error",
    [
        {"code": "ValueError", "message": "boom", "kind": 1, "origin": 1},
        {"code": "USER:Unknown", "message": "Trace:\n\nboom"},
        {"code": "AssertionError", "kind": 1, "origin": 1},
        {"message": "\nboom", "origin": 2},
    ],
)
def test_an_error_file(name, error):
    Path(name).write_bytes(ErrorDocument(error=error).SerializeToString())
    loaded = fnb.load(name)
    assert (loaded.error, len(loaded)) == (ErrorDocument(error=error), 0)
    with pytest.raises(KeyError, match=r"see \.error"):
        loaded.value("o0")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.pb", b"\x89PNG\r\n\x1a\n"),
        ("a.pb", b"PAR1\x15\x04"),
        ("a.pb", bytes(64)),
        ("a.csv", b"id,name\n1,a\n"),
        ("a.json", b""),
        ("a.json", b"[1]"),
        ("a.json", b'{"inputs": {"y": 5}}'),
        ("a.json", b'{"literals": {"y": 5}}'),
        ("a.json", b'{"literals": 5}'),
        ("a.json", b'{"literals": [5]}'),
        ("a.json", b'{"literals": [null]}'),
        ("a.json", b'{"literals": {"y": {"scalar": {"primitive": {"integr": 5}}}}}'),
        ("a.json", b'{"literals": {"y": {"scalar": {"primitive": {"integer": 2.5}}}}}'),
        ("a.json", as_json({"literals": CAMEL}).encode()[:-9]),
        ("a.json", as_json({"literals": [{"name": "y", "value": CAMEL["y"]}] * 2}).encode()),
        ("a.json", b"[" * 100_000),
        ("a.yaml", b"a: &a [1]\nliterals: *a"),
        ("a.yaml", b"literals: !!python/name:os.getcwd"),
        ("a.yaml", b"1: 2"),
        ("a.yaml", b"literals: []\n---\nliterals: []"),
        ("a.yaml", b"? [1]\n: 2"),
        pytest.param("a.yaml", b"[" * 200_000, id="deep-yaml"),
        ("a.txtpb", TEXT.encode()[:-9]),
    ],
    ids=lambda argument: repr(argument[:30]),
)
def test_anything_else_is_refused_with_what_was_tried(name, data):
    Path(name).write_bytes(data)
    with pytest.raises(UnreadableDataError, match=f"{name} is (blank|not a Flyte.*Tried)"):
        fnb.load(name)


@pytest.mark.parametrize("value", [5, "some text", [1, 2], {"a": 1, "b": "c"}], ids=str)
def test_a_file_cut_inside_a_literal_is_an_error(value):
    fnb.save("inputs.pb", {"name": value})
    whole = Path("inputs.pb").read_bytes()
    for length in range(1, len(whole)):
        with pytest.raises(UnreadableDataError):
            fnb.load(whole[:length])


@given(st.data())
def test_damaged_bytes_raise_only_our_errors(data):
    fnb.save(
        "inputs.pb", {**VALUES, "mixed": [{"a": (1,), "b": ""}, None, dt.datetime(2030, 1, 1)]}
    )
    damaged = bytearray(Path("inputs.pb").read_bytes())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        values(fnb.load(bytes(damaged)))
    except fnb.FlyteNbError:
        return


def test_a_runs_folder_opens_if_it_has_one_file():
    fnb.save("run/inputs.pb", VALUES)
    assert list(fnb.load("run")) == list(VALUES)
    fnb.save("run/outputs.pb", {})
    with pytest.raises(fnb.InvalidArgumentError, match=r"name one of inputs\.pb, outputs\.pb"):
        fnb.load("run")


def test_what_is_no_source():
    with pytest.raises(FileNotFoundError, match=r"nowhere\.pb"):
        fnb.load("nowhere.pb")
    with pytest.raises(fnb.TypeTransformerFailedError, match="expected a path"):
        fnb.load(5)


def test_literals_is_a_read_only_mapping_whose_values_have_paths():
    saved = fnb.save("inputs.pb", {"config": {"lr": 0.1, "layers": (8, 4)}, "a.b": [{"k": 1}]})
    assert repr(saved) == "Literals(config: record, a.b: list[dict[str, int]])"
    assert saved.get("missing") is None
    assert saved.value("config.layers[-1]") == 4
    assert saved.value("config.layers", list[float]) == [8.0, 4.0]
    assert saved.value("['a.b'][0].k") == saved.value("a.b")[0]["k"] == 1
    with pytest.raises(KeyError, match="did you mean 'config'"):
        saved["confg"]
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"^config\.lr: expected int"):
        saved.value("config.lr", int)
    with pytest.raises(TypeError):
        saved["config"] = fnb.to_literal(1)


def test_a_legacy_schema_is_a_table():
    frame = pd.DataFrame({"a": [1], "b": [2]})
    Path("old").mkdir()
    frame.to_parquet("old/00000")
    stored = literal(f'scalar {{ schema {{ uri: "{Path("old").absolute()}" }} }}')
    assert fnb.load(stored).value("o0", columns=["b"]).equals(frame[["b"]])


def test_a_zip_is_pointed_to_open_run():
    fnb.save("run/n0/data/inputs.pb", {"n": 1})
    with pytest.raises(fnb.UnreadableDataError, match=r"is a zip.*open_run"):
        fnb.load(shutil.make_archive("bug", "zip", "run"))
