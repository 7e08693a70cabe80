"""What holds for every warehouse."""

import asyncio
import dataclasses
import datetime as dt
import pickle
import subprocess
import sys
from decimal import Decimal
from typing import Annotated

import pandas as pd
import pyarrow as pa
import pytest

import flyte_nb as fnb
from flyte_nb.handles import frame_handlers

FRAME = pd.DataFrame({"id": [1, 2, 3], "name": ["Ada", None, "é'\""], "tons": [0.5, None, 2.0]})
TABLE = pa.table(
    {
        "whole": [-(2**63), None, 2**63 - 1],
        "real": [0.1, None, float("inf")],
        "text": ["", None, "日本語"],
        "bytes": [b"\xff\x00", None, b""],
        "flag": [True, None, False],
        "day": [dt.date.min, None, dt.date.max],
        "clock": [dt.time.min, None, dt.time.max],
        "local": [dt.datetime(1600, 1, 1), None, dt.datetime.max],
        "instant": pa.array([-1, None, 10**15], pa.timestamp("us", "UTC")),
        "money": pa.array([Decimal("0.1"), None, Decimal(10**28) - 1], pa.decimal128(38, 9)),
    }
)


def write(value, uri, **options):
    return fnb.to_literal(fnb.DataFrame(value, uri, **options))


def read(uri, cls=pd.DataFrame):
    return fnb.DataFrame(uri=uri).open(cls).all_sync()


def test_a_frame_comes_back(uri):
    literal = write(FRAME, uri)
    assert literal.scalar.structured_dataset.uri == uri
    pd.testing.assert_frame_equal(fnb.from_literal(literal, pd.DataFrame), FRAME)


@pytest.mark.parametrize("rows", [3, 0])
def test_every_type_comes_back(uri, rows):
    assert fnb.from_literal(write(TABLE[:rows], uri), pa.Table).equals(TABLE[:rows])


def test_large_integers_beside_nulls_are_not_rounded(uri):
    write(TABLE.select(["whole"]), uri)
    assert read(uri)["whole"].tolist() == [-(2**63), pd.NA, 2**63 - 1]


def test_a_table_inside_a_record(uri):
    @dataclasses.dataclass
    class Report:
        table: fnb.DataFrame

    back = fnb.from_literal(fnb.to_literal(Report(fnb.DataFrame(FRAME, uri))), Report)
    assert back.table.open(pd.DataFrame).all_sync().equals(FRAME)


def test_a_literal_that_states_parquet_is_still_queried(uri):
    literal = write(FRAME, uri)
    literal.scalar.structured_dataset.metadata.structured_dataset_type.format = "parquet"
    assert fnb.from_literal(literal, pd.DataFrame).equals(FRAME)


def test_a_projection_keeps_the_order_that_it_was_given(uri):
    literal = write(FRAME, uri)
    projected = fnb.from_literal(literal, Annotated[pd.DataFrame, {"tons": float, "id": int}])
    assert projected.equals(FRAME[["tons", "id"]])
    with pytest.raises(fnb.FlyteNbError, match="no column 'ID'; did you mean 'id'"):
        fnb.from_literal(literal, pd.DataFrame, columns=["ID"])


def test_batches_join_up_to_the_whole(uri):
    frame = pd.DataFrame({"n": range(2500)})
    write(frame, uri)

    async def gather():
        return [batch async for batch in await fnb.DataFrame(uri=uri).open(pd.DataFrame).iter()]

    batches = asyncio.run(gather())
    assert max(map(len, batches)) == 1000
    assert pd.concat(batches).equals(frame)


@pytest.mark.parametrize("rows", [3, 0])
def test_a_table_that_exists_is_left_alone(uri, rows):
    write(FRAME[:rows], uri)
    with pytest.raises(ValueError, match=r"exists; .* if_exists='replace'"):
        write(FRAME, uri)
    assert len(read(uri)) == rows


def test_replacing_and_appending_on_request(uri):
    write(pd.DataFrame({"old": [1]}), uri, if_exists="append")
    write(FRAME, uri, if_exists="replace")
    wrapper = fnb.DataFrame(FRAME[["tons", "id", "name"]], uri, if_exists="append")
    fnb.to_literal(pickle.loads(pickle.dumps(wrapper)))
    assert read(uri).equals(pd.concat([FRAME, FRAME], ignore_index=True))


def test_reading_a_wrapper_does_not_append_it_again(uri):
    wrapper = fnb.DataFrame(FRAME, uri, if_exists="append")
    fnb.to_literal(wrapper)
    assert [len(wrapper.open(pd.DataFrame).all_sync()) for _ in range(2)] == [3, 3]


def test_looking_at_a_wrapper_writes_nothing(uri):
    wrapper = fnb.DataFrame(FRAME, uri)
    assert not fnb.diff(wrapper, wrapper)
    fnb.explore(wrapper)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        read(uri)


@pytest.mark.parametrize(
    ("frame", "told"),
    [
        (FRAME.astype({"id": "int8"}), r"'id'.*int64.*not.*int8"),
        (FRAME.astype({"name": "category"}), r"'name'.*not Categorical"),
        (FRAME.set_index("id"), "no index, so it will come back as columns"),
        (FRAME[1:], "no index, so it is left out"),
        (pd.DataFrame({"at": pd.to_datetime(["2030-01-01"]).tz_localize("Asia/Tokyo")}), "UTC"),
        (pd.DataFrame({7: [1]}), "columns"),
        (pa.table({"n": pa.array([1], pa.uint8())}), "int64, not uint8"),
    ],
)
def test_what_will_change_is_told(uri, frame, told):
    with pytest.warns(fnb.LossyConversionWarning, match=told):
        write(frame, uri)
    assert len(read(uri)) == len(frame)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"odd": [1, "a"]}),
        pd.DataFrame({"odd": [dt.timedelta(1)]}),
        pd.DataFrame({"odd": [[[1]]]}),
        pd.DataFrame([[1, 2]], columns=["odd", "odd"]),
    ],
)
def test_what_cannot_be_held_is_refused_before_anything_is_written(uri, frame):
    with pytest.raises(fnb.TypeTransformerFailedError, match="column 'odd'"):
        write(frame, uri)
    with pytest.raises(FileNotFoundError):
        read(uri)


def test_a_declared_column_must_be_there(uri):
    with pytest.raises(fnb.FlyteNbError, match="no column 'weight'"):
        fnb.to_literal(fnb.DataFrame(FRAME, uri), Annotated[fnb.DataFrame, {"weight": int}])


def test_a_missing_extra_is_named(uri, monkeypatch):
    for module in ("google.cloud.bigquery", "snowflake.connector"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(OSError, match=r"flyte-nb\[(bigquery|snowflake)\]"):
        read(uri)


def test_a_users_own_handler_takes_the_place_of_ours(uri, monkeypatch):
    class Own(fnb.DataFrameDecoder):
        async def decode(self, flyte_value, current_task_metadata):
            return FRAME

    frame_handlers.load_built_in()
    registered = frame_handlers.decoders.handlers
    monkeypatch.setitem(registered, pd.DataFrame, dict(registered[pd.DataFrame]))
    fnb.DataFrameTransformerEngine.register(Own(pd.DataFrame, uri.partition(":")[0]), override=True)
    assert read(uri) is FRAME


@pytest.mark.parametrize(
    "malformed",
    [
        "bq://",
        "bq://harbour:arrivals",
        "bq://harbour:ships.arrivals/../../other",
        "bq://harbour:ships.arrivals?key=hunter2",
        "bq://harbour:ships.a`; DROP TABLE b",
        "snowflake://ada/acme/wh/db/arrivals",
        "snowflake://ada/acme/wh/db/main_schema/arrivals/more",
        "snowflake://ada:hunter2@acme/wh/db/main_schema/arrivals",
        "snowflake://ada/127.0.0.1#/wh/db/main_schema/arrivals",
    ],
)
def test_a_malformed_uri_is_refused_without_being_repeated(malformed):
    reference = fnb.DataFrame(uri=malformed)
    for action in (
        lambda: read(malformed),
        lambda: write(FRAME, malformed),
        lambda: fnb.to_literal(reference),
    ):
        with pytest.raises(fnb.FlyteNbError, match="has the form") as caught:
            action()
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("where", "choice"), [("bq://a:b.c", "overwrite"), ("folder", "append")])
def test_if_exists_is_checked(where, choice):
    with pytest.raises(ValueError, match="if_exists"):
        fnb.DataFrame(FRAME, where, if_exists=choice)


def test_no_client_is_imported_before_it_is_needed():
    program = """if True:
        import sys, pandas, flyte_nb as fnb
        fnb.to_literal(pandas.DataFrame({"a": [1]}))
        assert "flyte_nb.tables.warehouses" not in sys.modules
        fnb.explore(fnb.to_literal(fnb.DataFrame(uri="bq://a:b.c")))
        assert not {"google.cloud.bigquery", "snowflake.connector"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program], check=True)
