"""Spark's tables in both SDKs, and those of flytekit's Spark plugin in ours."""

import datetime as dt

import pandas as pd
import pytest
from pyspark.sql import DataFrame
from support.sdks import SDKS, Flytekit, Ours

ROWS = "SELECT id, TIMESTAMP '2030-01-01 00:00:00Z' AS at FROM range(0, 3, 1, 2)"
INSTANT = dt.datetime(2030, 1, 1, tzinfo=dt.UTC)


@pytest.mark.parametrize("sdk", SDKS)
def test_an_sdk_reads_what_spark_wrote(spark, sdk):
    frame = SDKS[sdk]().read(Ours(sdk).write(spark.sql(ROWS), DataFrame), pd.DataFrame)
    assert frame.to_dict("list") == {"id": [0, 1, 2], "at": [INSTANT] * 3}


@pytest.mark.parametrize("sdk", SDKS)
def test_spark_reads_what_an_sdk_wrote(spark, sdk):
    written = SDKS[sdk]().write(pd.DataFrame({"id": [0, 1, 2], "at": INSTANT}), pd.DataFrame)
    assert not Ours(sdk).read(written, DataFrame).exceptAll(spark.sql(ROWS)).count()


def test_flytekits_plugin_and_we_read_each_others(spark, monkeypatch):
    import flytekitplugins.spark  # noqa: F401 (it registers itself)
    from flytekit.core.context_manager import ExecutionParameters

    monkeypatch.setattr(ExecutionParameters, "spark_session", spark, raising=False)
    ours, theirs, frame = Ours("flytekit"), Flytekit(), spark.sql(ROWS)
    assert ours.literal_type(DataFrame) == theirs.literal_type(DataFrame)
    for writer, reader in ((ours, theirs), (theirs, ours)):
        back = reader.read(writer.write(frame, DataFrame), DataFrame)
        assert sorted(back.collect()) == frame.collect()
