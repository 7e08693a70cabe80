"""Files, directories and tables cross, as our classes and as the SDKs' own."""

import dataclasses
from collections import OrderedDict
from pathlib import Path
from typing import Annotated, Optional

import pandas as pd
import pyarrow as pa
import pydantic
import pytest
from flyteidl2.core.literals_pb2 import Literal
from support.sdks import literal, outline

import flyte_nb as fnb

FRAME = pd.DataFrame({"id": [1, 2], "name": ["a", "é"], "score": [0.5, 2.0]})


def as_dataclass(python_type):
    return dataclasses.make_dataclass("Record", [("x", python_type)])


def as_model(python_type):
    return pydantic.create_model("Model", x=(python_type, ...))


# For each place: the type around a type, the value around a value, and the way back in.
PLACES = {
    "alone": (lambda t: t, lambda _, v: v, lambda v: v),
    "optional": (lambda t: Optional[t], lambda _, v: v, lambda v: v),
    "nested": (lambda t: dict[str, list[t]], lambda _, v: {"k": [v]}, lambda v: v["k"][0]),
    "dataclass": (as_dataclass, lambda cls, v: cls(v), lambda v: v.x),
    "model": (as_model, lambda cls, v: cls(x=v), lambda v: v.x),
    "deep in a dataclass": (
        lambda t: as_dataclass(Optional[list[t]]),
        lambda cls, v: cls([v]),
        lambda v: v.x[0],
    ),
    "deep in a model": (
        lambda t: as_model(Optional[list[t]]),
        lambda cls, v: cls(x=[v]),
        lambda v: v.x[0],
    ),
}
KINDS = ["File", "Dir", "DataFrame"]


@pytest.fixture(autouse=True)
def _source():
    Path("tree/sub").mkdir(parents=True)
    Path("tree/sub/a.txt").write_text("content")


def handle(engine, kind):
    if kind == "DataFrame":
        return engine.table(FRAME)
    tree = Path("tree").absolute()
    return engine.file(tree / "sub/a.txt") if kind == "File" else engine.dir(tree)


def assert_holds_the_data(engine, kind, found):
    assert isinstance(found, getattr(engine, kind))
    if kind == "DataFrame":
        assert engine.frame_in(found, pd.DataFrame).equals(FRAME)
    else:
        path = Path(found if hasattr(found, "__fspath__") else found.path)
        assert (path if kind == "File" else path / "sub/a.txt").read_text() == "content"


def send(place, kind, writer, writers_classes, reader, readers_classes):
    around_type, around_value, inside = PLACES[place]
    written, read = (around_type(getattr(e, kind)) for e in (writers_classes, readers_classes))
    data = writer.write(around_value(written, handle(writers_classes, kind)), written)
    assert_holds_the_data(readers_classes, kind, inside(reader.read(data, read)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("place", PLACES)
def test_a_handle_crosses(engines, place, kind):
    writer, reader = engines
    send(place, kind, writer, writer, reader, reader)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("place", PLACES)
def test_the_sdks_classes_serve_as_values_and_as_types(sdk, ours, place, kind):
    send(place, kind, ours, sdk, ours, sdk)
    send(place, kind, ours, sdk, sdk, sdk)


@pytest.mark.parametrize("kind", KINDS)
def test_an_sdks_handle_needs_no_type_and_can_be_passed_on(sdk, ours, kind):
    stored = fnb.to_literal([handle(sdk, kind)])
    (back,) = fnb.from_literal(stored, list[getattr(sdk, kind)])
    assert_holds_the_data(ours, kind, fnb.from_literal(fnb.to_literal(back), getattr(fnb, kind)))
    assert_holds_the_data(sdk, kind, sdk.read(ours.write(back, type(back)), type(back)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_sdks_classes_reach_remote_data(sdk, ours, kind, bucket):
    fnb.configure(raw_data_prefix=bucket)
    stored = fnb.to_literal(handle(ours, kind))
    back = fnb.from_literal(stored, getattr(sdk, kind))
    assert fnb.to_literal(back).scalar == stored.scalar


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("place", ["alone", "optional", "dataclass", "model"])
@pytest.mark.parametrize("sdk", ["flyte"], indirect=True)
def test_a_handles_type_is_flytes(sdk, ours, place, kind):
    around_type = PLACES[place][0]
    expected = outline(sdk.literal_type(around_type(getattr(sdk, kind))))
    assert outline(ours.literal_type(around_type(getattr(sdk, kind)))) == expected
    if place != "model":  # pydantic lays out our own class in place, and flyte's under $defs
        assert outline(ours.literal_type(around_type(getattr(ours, kind)))) == expected


TABLE_TYPES = [
    pd.DataFrame,
    pa.Table,
    Optional[pd.DataFrame],
    Annotated[pd.DataFrame, "csv"],
    Annotated[pd.DataFrame, OrderedDict(id=int, name=str, score=float)],
    Annotated[
        pd.DataFrame,
        pa.schema([("id", pa.int64()), ("name", pa.string()), ("score", pa.float64())]),
    ],
]


@pytest.mark.parametrize("python_type", TABLE_TYPES, ids=range(len(TABLE_TYPES)))
def test_a_table_crosses_with_the_sdks_type(engines, python_type, sdk, ours):
    writer, reader = engines
    value = pa.table({"tags": [["a"], []]}) if python_type is pa.Table else FRAME
    assert reader.read(writer.write(value, python_type), python_type).equals(value)
    assert ours.literal_type(python_type) == sdk.literal_type(python_type)


def test_csv_crosses(engines):
    writer, reader = engines
    data = writer.write(writer.table(FRAME), Annotated[writer.DataFrame, "csv"])
    stated = Literal.FromString(data).scalar.structured_dataset.metadata.structured_dataset_type
    assert stated.format == "csv"
    assert reader.read(data, pd.DataFrame).equals(FRAME)


def test_the_columns_in_a_literal_select(engines):
    writer, reader = engines
    data = writer.write(FRAME, Annotated[pd.DataFrame, OrderedDict(name=str)])
    assert reader.read(data, pd.DataFrame).equals(FRAME[["name"]])


@pytest.mark.parametrize("sdk", ["flytekit"], indirect=True)
def test_flytekits_format_metadata_and_legacy_schema(sdk, ours):
    from flytekit.types.schema import FlyteSchema

    file = sdk.File["txt"]("tree/sub/a.txt", metadata={"k": "v"})
    back = ours.read(sdk.write(file, type(file)), fnb.File)
    assert (back.format, back.metadata) == ("txt", {"k": "v"})
    assert sdk.read(ours.write(file, type(file)), type(file)).metadata == {"k": "v"}
    assert ours.literal_type(fnb.File["txt"]) == sdk.literal_type(type(file))

    legacy = sdk.write(FRAME, FlyteSchema)
    assert ours.read(legacy, None).equals(FRAME)
    assert ours.read(legacy, FlyteSchema).open().all().equals(FRAME)


@pytest.mark.parametrize("sdk", ["flyte"], indirect=True)
def test_flytes_format_and_hash(engines):
    writer, reader = engines
    path = str(Path("tree/sub/a.txt").absolute())
    file = writer.File(path=path, format="txt", hash="abc")
    back = reader.read(writer.write(file, writer.File), reader.File)
    assert (back.format, back.hash) == ("txt", "abc")


def test_an_sdk_follows_an_offloaded_literal_that_we_copied(sdk):
    Path("big").write_bytes(fnb.to_literal([1, 2]).SerializeToString())
    stub = literal(f'offloaded_metadata {{ uri: "{Path("big").absolute()}" }}')
    saved = fnb.save("out/inputs.pb", {"x": stub}, copy_data=True)
    Path("big").unlink()
    assert sdk.read(saved["x"].SerializeToString(), list[int]) == [1, 2]
