"""A read gives one version of a table or raises, and leaves nothing behind."""

import gzip
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.frames import FORMATS

import flyte_nb as fnb
from flyte_nb.storage import store, transfer
from flyte_nb.tables.formats import open_table
from flyte_nb.tables.parts import BATCH_ROWS
from flyte_nb.tables.query.paging import Pager, summarise_column
from flyte_nb.tables.query.selection import RowFilter, SortKey

formats = pytest.mark.parametrize("file_format", FORMATS)


@pytest.fixture(params=["disk", "memory", "bucket"])
def folder(request, tmp_path):
    root = request.getfixturevalue("bucket") if request.param == "bucket" else tmp_path
    return f"memory://{tmp_path.name}/t" if request.param == "memory" else f"{root}/t"


def write(frame, folder, file_format):
    fnb.to_literal(fnb.DataFrame(frame, folder), Annotated[fnb.DataFrame, file_format])


def version(number, rows=10):
    return pa.table({"v": np.full(rows, number)})


@formats
def test_chunks_are_of_one_version(folder, file_format):
    write(version(1, BATCH_ROWS + 9), folder, file_format)
    chunks = fnb.DataFrame(uri=folder).open(pa.Table).iter_sync()
    seen = [next(chunks)]
    write(version(2, BATCH_ROWS + 9), folder, file_format)
    try:
        seen.extend(chunks)
    except fnb.FlyteNbError as error:
        assert "changed while" in str(error)  # noqa: PT017
    else:
        assert sum(map(len, seen)) == BATCH_ROWS + 9
    assert pa.concat_tables(seen)["v"].unique().to_pylist() == [1]


@formats
def test_later_queries_raise_once_the_table_is_rewritten(folder, file_format):
    write(version(1), folder, file_format)
    pager = Pager(open_table(folder))
    lazy = fnb.DataFrame(uri=folder).open(pl.LazyFrame).all_sync()
    assert pager.page(["v"], 0, 5).total == 10
    write(version(2), folder, file_format)
    for query in (
        lambda: pager.page(["v"], 0, 5),
        lambda: pager.page(["v"], 5, 5, (SortKey("v"),)),
        lambda: pager.page(["v"], 0, 5, (), (RowFilter("v", "=", "2"),)),
        lambda: summarise_column(pager.table, "v"),
    ):
        with pytest.raises(fnb.FlyteNbError, match="changed while"):
            query()
    with pytest.raises(Exception, match="changed while"):
        lazy.collect()


def test_a_part_that_was_added_is_a_change():
    write(version(1), "t", "parquet")
    pager = Pager(open_table("t"))
    Path("t/00001").write_bytes(Path("t/00000").read_bytes())
    with pytest.raises(fnb.FlyteNbError, match="changed while"):
        pager.page(["v"], 0, 5)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("file_format", ["csv", "jsonl"])
def test_a_rewrite_of_text_may_be_killed_at_any_step(folder, file_format, monkeypatch):
    old = pd.DataFrame({"a": np.array([1, 2], "m8[s]")})
    new = pd.DataFrame({"b": np.array([3, 4], "m8[ms]")})

    def mortal(step, last):
        def wrapped(*arguments):
            if next(steps) >= last:
                raise Killed
            step(*arguments)

        return wrapped

    for last in itertools.count():
        write(old, folder, file_format)
        steps = itertools.count()
        with monkeypatch.context() as patch:
            for name in ("_replace", "upload", "remove"):
                patch.setattr(store, name, mortal(getattr(store, name), last))
            try:
                write(new, folder, file_format)
                break
            except Killed:
                pass
        found = fnb.DataFrame(uri=folder).open(pd.DataFrame).all_sync()
        assert found.equals(old) or found.equals(new)
    assert last >= 3
    assert len(store.list_tree(folder)) == 2


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_reading_another_encoding_leaves_no_copy(name, monkeypatch, tmp_path):
    content = "town,n\nTromsø,1\n".encode("cp1252")
    Path(name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))

    def left():
        return [*temporary.rglob("*"), *Path(transfer.scratch_root()).rglob("*")]

    table, counts = fnb.DataFrame(uri=name, read_options={"encoding": "cp1252"}), []
    for _ in range(2):
        assert table.open(pa.Table).all_sync()["town"].to_pylist() == ["Tromsø"]
        Pager(open_table(name, "", table.read_options)).page(["town"], 0, 1, (SortKey("town"),))
        fnb.explore(table)
        counts.append(len(left()))
    assert counts[0] == counts[-1]


def test_the_interpreter_exits_cleanly_with_iterators_open(bucket):
    Path("theirs.csv").write_text("v\n" + "1\n" * 2 * BATCH_ROWS)
    uris = ["theirs.csv"]
    for root, file_format in itertools.product([".", bucket], FORMATS):
        uris.append(f"{root}/{file_format}")
        write(version(1, BATCH_ROWS + 9), uris[-1], file_format)
    code = (
        "import asyncio, sys, pandas, flyte_nb as fnb\n"
        "tables = [fnb.DataFrame(uri=uri).open(pandas.DataFrame) for uri in sys.argv[1:]]\n"
        "async def begin(table): return (chunks := await table.iter()), await anext(chunks)\n"
        "kept = [asyncio.run(begin(table)) for table in tables]\n"
        "kept += [((chunks := table.iter_sync()), next(chunks)) for table in tables]\n"
    )
    run = subprocess.run([sys.executable, "-c", code, *uris], capture_output=True, timeout=120)
    assert (run.returncode, run.stderr) == (0, b"")
