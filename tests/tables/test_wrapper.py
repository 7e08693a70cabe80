"""The lazy `DataFrame` wrapper, annotations and projections."""

import asyncio
import datetime as dt
import os
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import flyte_nb as fnb
from flyte_nb import DataFrame
from flyte_nb.wire import pb

formats = pytest.mark.parametrize("file_format", ["parquet", "csv"])


class Scores(DataFrame):
    @classmethod
    def columns(cls):
        return {"name": str, "score": int}


def dataset_of(value, python_type=None):
    return fnb.to_literal(value, python_type).scalar.structured_dataset


def names_in(dataset_type):
    return [column.name for column in dataset_type.columns]


@formats
@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_all_and_iter_can_be_awaited(scores, file_format, place, request):
    if place == "bucket":
        fnb.configure(raw_data_prefix=request.getfixturevalue("bucket"))
    wrapper = fnb.from_literal(fnb.to_literal(scores, Annotated[DataFrame, file_format]), DataFrame)

    async def read():
        chunks = [chunk async for chunk in await wrapper.open(pd.DataFrame).iter()]
        return await wrapper.all(), pd.concat(chunks)

    for found in asyncio.run(read()):
        assert_frame_equal(found, scores)


def test_nothing_is_read_until_asked(scores):
    literal = fnb.to_literal(scores)
    dataset = literal.scalar.structured_dataset
    Path(dataset.uri, "00000").unlink()
    wrapper = fnb.from_literal(literal, DataFrame)
    assert (wrapper.val, wrapper.literal, wrapper.metadata) == (None, dataset, dataset.metadata)
    assert wrapper.open(pd.DataFrame) is wrapper
    with pytest.raises(FileNotFoundError):
        wrapper.all_sync()


def test_all_needs_open():
    with pytest.raises(ValueError, match=r"No dataframe type set\. Use open"):
        asyncio.run(DataFrame(uri="a.parquet").all())


def test_a_wrapper_from_a_literal_passes_through(scores):
    literal = fnb.to_literal(scores, Scores)
    wrapper = fnb.from_literal(literal, DataFrame)
    assert fnb.to_literal(wrapper) == literal
    wrapper._val = scores
    with pytest.raises(ValueError, match="both a literal and a val"):
        fnb.to_literal(wrapper)


def test_a_local_uri_is_copied(scores):
    scores.to_parquet("scores.parquet")
    literal = fnb.to_literal(DataFrame(uri="scores.parquet"))
    os.remove("scores.parquet")
    assert_frame_equal(fnb.from_literal(literal), scores)


def test_a_remote_uri_is_kept_with_its_format():
    dataset = dataset_of(DataFrame(uri="s3://harbour/out", file_format="csv"))
    assert dataset.uri == "s3://harbour/out"
    assert dataset.metadata.structured_dataset_type.format == "csv"


def test_a_value_is_encoded_and_the_wrapper_remembers_where(scores):
    wrapper = DataFrame(val=scores)
    assert dataset_of(wrapper) == wrapper.literal
    assert dataset_of(wrapper).uri != dataset_of(wrapper).uri


def test_a_value_goes_to_the_named_folder_unless_other_data_is_there(scores):
    for frame in (scores, scores[:1]):
        assert dataset_of(DataFrame(frame, "out")).uri == os.path.abspath("out")
        assert_frame_equal(pd.read_parquet("out"), frame)
    with pytest.raises(ValueError, match="already holds 00000"):
        fnb.to_literal(DataFrame(scores, "out", file_format="csv"))


def test_a_wrapper_needs_a_value_or_a_uri():
    with pytest.raises(ValueError, match="needs a val or a uri"):
        fnb.to_literal(DataFrame())
    with pytest.raises(TypeError, match=r"DataFrame\(uri=\.\.\.\)"):
        DataFrame("sales.csv")
    with pytest.raises(TypeError, match="has an encoder"):
        fnb.to_literal(DataFrame([1, 2]))


def test_serialization_hooks(scores):
    wrapper = DataFrame(scores)
    fields = {"uri": dataset_of(wrapper).uri, "file_format": "parquet"}
    assert wrapper._serialize() == fields
    assert_frame_equal(DataFrame._deserialize(fields).open(pd.DataFrame).all_sync(), scores)
    with pytest.raises(ValueError, match="a map with a uri"):
        DataFrame._deserialize({"file_format": "csv"})


@pytest.mark.parametrize(
    ("file_format", "target", "members"),
    [
        ("parquet", "flyte", ["00000"]),
        ("csv", "flyte", ["_flyte_nb.json", "data.csv"]),
        ("CSV", "flytekit", [".csv", "_flyte_nb.json"]),
    ],
)
def test_layout(scores, file_format, target, members):
    fnb.configure(target=target)
    literal = fnb.to_literal(scores, Annotated[pd.DataFrame, file_format])
    uri = literal.scalar.structured_dataset.uri
    assert sorted(os.listdir(uri)) == members
    assert_frame_equal(DataFrame(uri=uri).open(pd.DataFrame).all_sync(), scores)


def test_columns_of_a_subclass(scores):
    assert (DataFrame.columns(), Scores.column_names()) == ({}, ["name", "score"])
    declared = fnb.to_literal_type(Scores).structured_dataset_type
    assert [column.literal_type.simple for column in declared.columns] == [
        pb.SimpleType.STRING,
        pb.SimpleType.INTEGER,
    ]
    wrapper = fnb.from_literal(fnb.to_literal(scores), Scores)
    assert type(wrapper) is Scores
    assert_frame_equal(wrapper.open(pd.DataFrame).all_sync(), scores[["name", "score"]])


@formats
def test_asked_columns_win_over_declared_ones_and_those_over_the_literals(scores, file_format):
    literal = fnb.to_literal(scores, Annotated[pd.DataFrame, OrderedDict(name=str), file_format])
    declared = Annotated[pd.DataFrame, OrderedDict(rate=float, score=int)]
    assert list(fnb.from_literal(literal)) == ["name"]
    assert list(fnb.from_literal(literal, declared)) == ["rate", "score"]
    assert list(fnb.from_literal(literal, declared, columns=["score"])) == ["score"]


def test_a_projection_does_not_touch_the_other_columns(scores):
    literal = fnb.to_literal(scores)
    path = Path(literal.scalar.structured_dataset.uri, "00000")
    with path.open("r+b") as stream:
        stream.seek(pq.read_metadata(path).row_group(0).column(0).data_page_offset)
        stream.write(b"\xff" * 16)
    assert fnb.from_literal(literal, columns=["score"]).score.tolist() == [3, 5, 8]
    with pytest.raises(fnb.UnreadableDataError):
        fnb.from_literal(literal)


def test_nested_columns_have_dotted_names():
    @dataclass
    class Place:
        lat: float

    wanted = {"boat": {"crew": list[str], "place": Place}}
    declared = fnb.to_literal_type(Annotated[pa.Table, wanted]).structured_dataset_type
    assert names_in(declared) == ["boat.crew", "boat.place.lat"]
    frame = pd.DataFrame({"boat": [{"crew": ["Ada"], "place": {"lat": 69.6}, "age": 3}], "n": 1})
    literal = fnb.to_literal(frame, Annotated[pd.DataFrame, wanted])
    found = fnb.from_literal(literal, pa.Table)
    assert found.to_pylist() == [{"boat.crew": ["Ada"], "boat.place.lat": 69.6}]
    assert fnb.from_literal(literal)["boat.place.lat"].tolist() == [69.6]


@formats
def test_an_unknown_column_suggests_the_nearest(scores, file_format):
    literal = fnb.to_literal(scores, Annotated[pd.DataFrame, file_format])
    with pytest.raises(KeyError, match="no column 'scor'; did you mean 'score'"):
        fnb.from_literal(literal, columns=["scor"])
    with pytest.raises(KeyError, match="no column 'nmae'; did you mean 'name'"):
        fnb.to_literal(scores, Annotated[pd.DataFrame, {"nmae": str}, file_format])


def test_an_unsupported_column_type_is_an_assertion_error():
    with pytest.raises(AssertionError, match="column 'day'"):
        fnb.to_literal_type(Annotated[DataFrame, {"day": dt.date}])


def test_an_arrow_schema_is_copied_as_text(scores):
    dataset = dataset_of(scores, Annotated[pd.DataFrame, pa.schema([("score", pa.int64())])])
    declared = dataset.metadata.structured_dataset_type
    assert declared.external_schema_type == "arrow"
    assert declared.external_schema_bytes == b"score: int64"


@pytest.mark.parametrize(
    "extras", [("csv", "parquet"), ({"a": int}, {"b": int}), (pa.schema([]), pa.schema([]))]
)
def test_an_annotation_is_given_once(extras):
    with pytest.raises(ValueError, match="more than one"):
        fnb.to_literal_type(Annotated[DataFrame, *extras])
