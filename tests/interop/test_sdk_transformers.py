"""Transformers and dataframe handlers that users have registered with an SDK."""

import asyncio
import dataclasses
import os
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pydantic
import pytest
from flyteidl2.core import literals_pb2, types_pb2
from support.offline import free_port
from support.sdks import through_bytes

import flyte_nb as fnb
from flyte_nb.conversion import registry
from flyte_nb.tree.relocation import references_in


class Chart:
    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return isinstance(other, Chart) and other.text == self.text


def flyte_transformer(cls):
    import flyte.io
    from flyte.types import TypeEngine, TypeTransformer

    chart_file = flyte.io.File["chart"]

    class Transformer(TypeTransformer):
        def get_literal_type(self, t):
            return types_pb2.LiteralType(blob={"format": "chart"})

        async def to_literal(self, python_val, python_type, expected):
            path = Path(f"draft-{id(python_val)}")
            path.write_text(python_val.text)
            file = await chart_file.from_local(path)
            blob = {"uri": file.path, "metadata": {"type": expected.blob}}
            return literals_pb2.Literal(scalar={"blob": blob})

        async def to_python_value(self, lv, expected_python_type):
            async with chart_file(path=lv.scalar.blob.uri).open() as stream:
                return cls(bytes(await stream.read()).decode())

    return TypeEngine, Transformer("Flyte Chart", cls)


def flytekit_transformer(cls):
    from flytekit import Blob, BlobMetadata, BlobType, Literal, LiteralType, Scalar
    from flytekit.extend import TypeEngine, TypeTransformer

    class Transformer(TypeTransformer):
        def get_literal_type(self, t):
            return LiteralType(blob=BlobType("chart", BlobType.BlobDimensionality.SINGLE))

        def to_literal(self, ctx, python_val, python_type, expected):
            Path(path := ctx.file_access.get_random_local_path()).write_text(python_val.text)
            uri = ctx.file_access.put_raw_data(path)
            return Literal(scalar=Scalar(blob=Blob(BlobMetadata(expected.blob), uri)))

        def to_python_value(self, ctx, lv, expected_python_type):
            ctx.file_access.get_data(
                lv.scalar.blob.uri, path := ctx.file_access.get_random_local_path()
            )
            return cls(Path(path).read_text())

    return TypeEngine, Transformer("Flytekit Chart", cls)


TRANSFORMERS = {"flyte": flyte_transformer, "flytekit": flytekit_transformer}


@pytest.fixture
def teach(monkeypatch):
    """Registers a transformer with an SDK, until the test ends."""

    def register(name, cls=Chart):
        engine, transformer = TRANSFORMERS[name](cls)
        monkeypatch.setitem(engine._REGISTRY, cls, transformer)

    return register


def test_it_crosses_both_ways_at_any_depth(teach, sdk, engines):
    teach(sdk.name)
    python_type = typing.Dict[str, typing.List[typing.Optional[Chart]]]
    value = {"a": [Chart("sound"), None]}
    writer, reader = engines
    assert writer.literal_type(python_type) == sdk.literal_type(python_type)
    assert reader.read(writer.write(value, python_type), python_type) == value


@dataclasses.dataclass
class Atlas:
    charts: dict[int, Chart]


class Shelf(pydantic.BaseModel, arbitrary_types_allowed=True):
    chart: Chart


def test_it_applies_inside_records_and_without_a_type(teach, sdk):
    teach(sdk.name)
    for value in (Atlas({1: Chart("a")}), Shelf(chart=Chart("b")), (1, [Chart("c")])):
        report = fnb.roundtrip(value)
        assert (report.exact, report.pickled, len(report.stored)) == (True, [], 1)


def test_it_writes_under_our_prefix(teach, sdk):
    teach(sdk.name)
    fnb.configure(raw_data_prefix="ours")
    uri = fnb.to_literal(Chart("a")).scalar.blob.uri
    assert uri.startswith(os.path.abspath("ours") + os.sep)
    assert Path(uri).read_text() == "a"


def test_it_writes_into_our_bucket_by_our_options(teach, sdk, bucket, s3, s3_endpoint, monkeypatch):
    teach(sdk.name)
    for variable in ("FLYTE_AWS_ENDPOINT", "AWS_ENDPOINT_URL"):
        monkeypatch.setenv(variable, f"http://127.0.0.1:{free_port()}")
    fnb.configure(raw_data_prefix=f"{bucket}/raw", storage_options={"endpoint_url": s3_endpoint})
    literal = fnb.to_literal(Chart("a"))
    assert literal.scalar.blob.uri.startswith(f"{bucket}/raw/")
    assert s3.cat_file(literal.scalar.blob.uri) == b"a"
    assert fnb.from_literal(literal, Chart) == Chart("a")


def test_it_reads_through_the_resolver(teach, sdk):
    teach(sdk.name)
    Path("moved").write_text("a")
    literal = fnb.to_literal(Chart("b"))
    literal.scalar.blob.uri = "flyte://data/chart"
    fnb.RemoteFSPathResolver.add_mapping("flyte://data/chart", os.path.abspath("moved"))
    assert fnb.from_literal(literal, Chart) == Chart("a")
    assert literal.scalar.blob.uri == "flyte://data/chart"


def test_it_works_inside_a_running_loop(teach, sdk):
    teach(sdk.name)

    async def cell():
        literal = await fnb.TypeEngine.to_literal([Chart("a"), Chart("b")], list[Chart])
        return fnb.from_literal(literal, list[Chart])

    assert asyncio.run(cell()) == [Chart("a"), Chart("b")]


def test_a_late_registration_counts_and_earlier_pickles_still_open(teach, sdk):
    with pytest.warns(fnb.PickleFallbackWarning):
        earlier = fnb.to_literal(Chart("a"), Chart | None)
    teach(sdk.name)
    assert fnb.audit(Chart | None).pickled == []
    assert fnb.from_literal(earlier, Chart | None) == Chart("a")


def test_audit_says_whose_it_is_and_ours_come_first(teach, monkeypatch):
    def whose(target):
        fnb.configure(target=target)
        ((path, transformer),) = fnb.audit(list[Chart]).transformers
        assert path.endswith("[*]")
        return transformer

    teach("flytekit")
    assert whose("flyte") == "flytekit's transformer 'Flytekit Chart'"
    teach("flyte")
    assert whose("flyte") == "flyte's transformer 'Flyte Chart'"
    assert whose("flytekit") == "flytekit's transformer 'Flytekit Chart'"
    ours = fnb.SimpleTransformer("Ours", Chart, fnb.to_literal_type(str), None, None)
    monkeypatch.setitem(registry.transformers, Chart, ours)
    registry.forget_codecs()
    assert whose("flyte") == "your transformer 'Ours'"
    monkeypatch.undo()
    registry.forget_codecs()


def test_it_never_replaces_a_form_of_ours(teach, sdk):
    @dataclasses.dataclass
    class Plain:
        text: str

    teach(sdk.name, Plain)
    assert references_in(fnb.to_literal(Plain("a"))) == []
    assert fnb.from_literal(
        literals_pb2.Literal.FromString(sdk.write(Plain("a"), Plain)), Plain
    ) == Plain("a")


def test_flytes_pickle_of_an_array_gives_way_too(teach):
    teach("flyte", np.ndarray)
    assert fnb.to_literal_type(np.ndarray).blob.format == "chart"


def test_its_failure_is_our_error_with_the_place(teach, sdk):
    teach(sdk.name)
    expected = rf"value\['a'\]\[1\]: {sdk.name}'s transformer '.* Chart' failed: "
    with pytest.raises(fnb.TypeTransformerFailedError, match=expected + "TypeError") as raised:
        fnb.to_literal({"a": [Chart("a"), Chart(5)]})
    assert isinstance(raised.value.__cause__, TypeError)
    literal = fnb.to_literal({"a": [Chart("a"), Chart("b")]})
    os.remove(literal.map.literals["a"].collection.literals[1].scalar.blob.uri)
    with pytest.raises(fnb.TypeTransformerFailedError, match=expected):
        fnb.from_literal(literal, dict[str, list[Chart]])


class Ledger:
    def __init__(self, text):
        self.text = text


def _stored(folder, frame):
    text = frame.text if isinstance(frame, Ledger) else frame.to_json()
    os.makedirs(folder, exist_ok=True)
    Path(folder, "ledger").write_text(text)
    return folder


def _loaded(folder, cls):
    with Path(folder, "ledger").open() as stream:
        return Ledger(stream.read()) if cls is Ledger else pd.read_json(stream)


def flyte_handlers(cls):
    from flyte._context import internal_ctx
    from flyte.io.extend import DataFrameDecoder, DataFrameEncoder, DataFrameTransformerEngine
    from flyte.types import TypeEngine

    class Writer(DataFrameEncoder):
        async def encode(self, dataframe, structured_dataset_type):
            folder = dataframe.uri or internal_ctx().raw_data.get_random_remote_path()
            metadata = {"structured_dataset_type": structured_dataset_type}
            return literals_pb2.StructuredDataset(
                uri=_stored(folder, dataframe.val), metadata=metadata
            )

    class Reader(DataFrameDecoder):
        async def decode(self, flyte_value, current_task_metadata):
            return _loaded(flyte_value.uri, cls)

    return (
        TypeEngine,
        DataFrameTransformerEngine,
        Writer(cls, None, "ledger"),
        Reader(cls, None, "ledger"),
    )


def flytekit_handlers(cls):
    from flytekit.extend import TypeEngine
    from flytekit.models import literals
    from flytekit.types.structured import structured_dataset as structured

    class Writer(structured.StructuredDatasetEncoder):
        def encode(self, ctx, structured_dataset, structured_dataset_type):
            folder = structured_dataset.uri or ctx.file_access.get_random_remote_directory()
            metadata = literals.StructuredDatasetMetadata(structured_dataset_type)
            return literals.StructuredDataset(
                _stored(folder, structured_dataset.dataframe), metadata
            )

    class Reader(structured.StructuredDatasetDecoder):
        def decode(self, ctx, flyte_value, current_task_metadata):
            return _loaded(flyte_value.uri, cls)

    engine = structured.StructuredDatasetTransformerEngine
    return TypeEngine, engine, Writer(cls, None, "ledger"), Reader(cls, None, "ledger")


@pytest.fixture
def teach_handlers(sdk, monkeypatch):
    def register(cls):
        types, engine, *handlers = {"flyte": flyte_handlers, "flytekit": flytekit_handlers}[
            sdk.name
        ](cls)
        types.lazy_import_transformers()
        monkeypatch.setattr(types, "_REGISTRY", dict(types._REGISTRY))
        for role in ("ENCODERS", "DECODERS"):
            known = getattr(engine, role)
            copies = {where: dict(formats) for where, formats in known.get(cls, {}).items()}
            monkeypatch.setitem(known, cls, copies)
        for handler in handlers:
            engine.register(handler)

    return register


def test_an_sdks_handlers_store_a_class_that_we_lack(teach_handlers, sdk, ours):
    teach_handlers(Ledger)
    assert sdk.read(ours.write(Ledger("a"), Ledger), Ledger).text == "a"
    assert ours.read(sdk.write(Ledger("b"), Ledger), Ledger).text == "b"
    wrapper = through_bytes(fnb.DataFrame(Ledger("c")), fnb.DataFrame)
    assert (wrapper.file_format, wrapper.open(Ledger).all_sync().text) == ("ledger", "c")
    assert wrapper.uri.startswith(os.path.abspath("flyte_data"))


def test_an_sdks_handlers_store_a_format_that_we_lack(teach_handlers, sdk, ours):
    teach_handlers(pd.DataFrame)
    frame, python_type = pd.DataFrame({"n": [1, 2]}), typing.Annotated[pd.DataFrame, "ledger"]
    assert sdk.read(ours.write(frame, python_type), python_type).equals(frame)
    assert ours.read(sdk.write(frame, python_type), python_type).equals(frame)
    assert (
        fnb.to_literal(frame).scalar.structured_dataset.metadata.structured_dataset_type.format
        == "parquet"
    )


def test_a_plugins_decoder_serves_its_own_protocol():
    from flyte.io import extend

    class FromHub(extend.DataFrameDecoder):
        async def decode(self, flyte_value, current_task_metadata):
            return pa.table({"uri": [flyte_value.uri]})

    extend.DataFrameTransformerEngine.register(FromHub(pa.Table, "fishhub", "parquet"))
    literal = fnb.to_literal(fnb.DataFrame(uri="fishhub://catches?split=train"))
    assert fnb.from_literal(literal, pa.Table)["uri"][0].as_py() == "fishhub://catches?split=train"
