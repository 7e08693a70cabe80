"""The kernel's memory while Spark writes and reads. Each figure comes from a fresh process."""

from pathlib import Path

from benchmarks.measuring import Cost, heading, in_new_process, measure, milliseconds, row, verdict

SIZES = (2_000_000, 20_000_000)
GROWTH_ALLOWED = 5  # megabytes


def write_and_open(rows: int, folder: Path) -> tuple[Cost, Cost, Cost]:
    from pyspark.sql import DataFrame
    from support.spark import local_session

    import flyte_nb as fnb

    fnb.configure(raw_data_prefix=folder)
    spark = local_session()
    columns = ("id", "rand(1) AS x", "concat('row ', id) AS text", "timestamp_seconds(id) AS at")
    warm_up = fnb.to_literal(spark.range(500_000).selectExpr(*columns))
    fnb.from_literal(warm_up, DataFrame).count()
    frame = spark.range(rows, numPartitions=rows // 1_000_000).selectExpr(*columns)
    literal, writing = measure(lambda: fnb.to_literal(frame))
    count, reading = measure(lambda: fnb.from_literal(literal, DataFrame).count())
    assert count == rows
    _, alone = measure(lambda: frame.write.parquet(str(folder / f"alone-{rows}")))
    spark.stop()
    return writing, reading, alone


def run(folder: Path) -> None:
    heading("Spark", "Rows", "Write", "Spark alone", "Open and count", "Kernel grew by", "Flat")
    for rows in SIZES:
        writing, reading, alone = in_new_process(write_and_open, rows, folder)
        growth = max(writing.megabytes, reading.megabytes)
        times = (milliseconds(cost.seconds) for cost in (writing, alone, reading))
        row(f"{rows:,}", *times, f"{growth:.1f} MB", verdict(growth < GROWTH_ALLOWED))
