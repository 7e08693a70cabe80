"""The registry of encoders and decoders."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest

import flyte_nb as fnb
from flyte_nb import DataFrame
from flyte_nb import DataFrameTransformerEngine as Engine
from flyte_nb.wire import pb


class Encoder(fnb.DataFrameEncoder):
    async def encode(self, dataframe, structured_dataset_type):
        if self.protocol == "warehouse":
            return pb.StructuredDataset(uri="warehouse://sales")
        with fnb.File(f"{dataframe.uri}/columns.json").open("w") as stream:
            json.dump(dataframe.val.columns, stream)
        return pb.StructuredDataset(uri=dataframe.uri)


class Decoder(fnb.DataFrameDecoder):
    async def decode(self, flyte_value, current_task_metadata):
        stored = json.loads(Path(flyte_value.uri, "columns.json").read_text())
        wanted = [column.name for column in current_task_metadata.structured_dataset_type.columns]
        return self.python_type({name: stored[name] for name in wanted or stored})


class Chunker(fnb.DataFrameDecoder):
    async def decode(self, flyte_value, current_task_metadata):
        for number in range(3):
            yield self.python_type({"n": [number]})


@pytest.fixture
def sheet():
    """A dataframe class that the registry has not met."""

    class Sheet:
        def __init__(self, columns):
            self.columns = columns

    return Sheet


def test_a_registered_class_round_trips_with_its_projection(sheet):
    Engine.register(Encoder(sheet, None, "json"))
    Engine.register(Decoder(sheet, None, "json"))
    (literal,) = fnb.to_literal([sheet({"a": [1], "b": [2]})]).collection.literals
    assert literal.scalar.structured_dataset.metadata.structured_dataset_type.format == "json"
    assert fnb.from_literal(literal, sheet).columns == {"a": [1], "b": [2]}
    assert fnb.from_literal(literal, Annotated[sheet, {"b": int}]).columns == {"b": [2]}
    assert fnb.TypeEngine.get_transformer(sheet).name == Engine().name
    with pytest.raises(ValueError, match=r"use all\(\)"):
        fnb.from_literal(literal, DataFrame).open(sheet).iter_sync()


def test_a_decoder_may_yield_chunks(sheet):
    Engine.register(Chunker(sheet))
    wrapper = DataFrame(uri="anywhere").open(sheet)

    async def collect():
        return [chunk async for chunk in await wrapper.iter()]

    for chunks in (asyncio.run(collect()), wrapper.iter_sync()):
        assert [chunk.columns["n"] for chunk in chunks] == [[0], [1], [2]]
    with pytest.raises(ValueError, match=r"use iter\(\)"):
        wrapper.all_sync()


def test_look_up_goes_from_exact_to_generic(sheet):
    for protocol, file_format in [(None, None), ("s3", None), (None, "json"), ("s3://", "json")]:
        better = Encoder(sheet, protocol, file_format)
        Engine.register(better)
        assert Engine.get_encoder(sheet, "s3", "json") is better


def test_a_generic_request_takes_the_only_handler_or_the_default(sheet):
    first, second = Encoder(sheet, None, "json"), Encoder(sheet, None, "xml")
    Engine.register(first)
    assert Engine.get_encoder(sheet, "s3", "") is first
    Engine.register(second)
    with pytest.raises(ValueError, match=r"no encoder for Sheet.*'json', 'xml'"):
        Engine.get_encoder(sheet, "s3", "")
    Engine.register(second, default_format_for_type=True, override=True)
    assert Engine.get_encoder(sheet, "s3", "") is second


def test_a_default_is_replaced_only_by_override(sheet):
    Engine.register(Encoder(sheet, None, "json"), default_format_for_type=True)
    Engine.register(Encoder(sheet, None, "xml"), default_format_for_type=True)
    assert Engine.get_encoder(sheet, "file", "").supported_format == "json"


@pytest.mark.parametrize("option", ["default_for_type", "default_storage_for_type"])
def test_a_default_protocol_wins_over_the_prefix(sheet, option):
    Engine.register(Encoder(sheet, "warehouse://", "table"), **{option: True})
    assert fnb.to_literal(sheet({})).scalar.structured_dataset.uri == "warehouse://sales"


def test_a_duplicate_needs_override(sheet):
    Engine.register(Decoder(sheet, "s3", "json"))
    newer = Decoder(sheet, "s3://", "json")
    with pytest.raises(fnb.DuplicateHandlerError):
        Engine.register(newer)
    Engine.register(newer, override=True)
    assert Engine.get_decoder(sheet, "s3", "json") is newer


def test_registrations_that_cannot_be_right(sheet):
    with pytest.raises(ValueError, match="protocol None"):
        Engine.register(Encoder(sheet, ""))
    with pytest.raises(ValueError, match="default_for_type"):
        Engine.register(Encoder(sheet, None, "json"), default_for_type=True)
    with pytest.raises(TypeError, match="DataFrameEncoder or a DataFrameDecoder"):
        Engine.register(sheet)


def test_an_unknown_format_lists_the_known_ones(scores):
    with pytest.raises(ValueError, match=r"format 'orc'.*'csv', 'jsonl', 'parquet'"):
        fnb.to_literal(scores, Annotated[DataFrame, "orc"])


def test_a_library_is_registered_only_once_the_user_imports_it():
    script = """
import sys, flyte_nb as fnb
fnb.to_literal(fnb.DataFrame(uri="s3://harbour/out", file_format="parquet"))
assert not {"pandas", "pyarrow", "polars", "dask", "duckdb"} & sys.modules.keys()
import pandas
assert fnb.from_literal(fnb.to_literal(pandas.DataFrame({"a": [1]}))).a[0] == 1
assert not {"polars", "dask", "duckdb"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
