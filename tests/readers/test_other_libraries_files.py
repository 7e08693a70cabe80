"""A file that its own library reads is read, or is refused with its true cause."""

import datetime as dt
import json
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from support.tables import read
from support.views import text_shown

import flyte_nb as fnb

TABLE = pa.table({"n": [1, 2]})


def test_json_lines_named_zstd():
    Path("t.jsonl.zstd").write_bytes(pa.compress(b'{"n": 1}\n{"n": 2}\n', "zstd", asbytes=True))
    assert read("t.jsonl.zstd") == TABLE
    assert "2 rows" in text_shown(fnb.File("t.jsonl.zstd"))


@pytest.mark.parametrize("name", ["t.arrows", "t.arrow"])
def test_an_arrow_stream_in_the_older_framing(name):
    older = pa.ipc.IpcWriteOptions(use_legacy_format=True)
    with pa.ipc.new_stream(name, TABLE.schema, options=older) as writer:
        writer.write(TABLE)
    assert read(name) == TABLE


def test_a_part_of_no_bytes_is_passed_over():
    Path("t").mkdir()
    Path("t/000000_0").touch()
    pq.write_table(TABLE, "t/000001_0")
    assert read("t") == TABLE


def test_feather_1_is_refused_as_that():
    Path("t.feather").write_bytes(b"FEA1" + bytes(64) + b"FEA1")
    with pytest.raises(fnb.UnreadableDataError, match="is Feather V1"):
        read("t.feather")


def test_a_type_that_pyarrow_lacks_is_no_damage():
    pl.DataFrame({"n": [1]}, {"n": pl.Int128}).write_ipc("t.arrow")
    with pytest.raises(fnb.UnreadableDataError, match="uses what pyarrow cannot read"):
        read("t.arrow")


@pytest.mark.parametrize("name", ["model", "model.bin", "model.joblib", "model.pkl.z"])
@pytest.mark.parametrize("method", ["zlib", "gzip", "bz2", "lzma", "xz"])
def test_joblib_compressed_under_any_name(name, method):
    joblib.dump({"weights": np.arange(3.0)}, name, compress=(method, 3))
    assert "0.0, 1.0, 2.0" in text_shown(fnb.File(name))


@pytest.mark.parametrize("name", ["m.safetensors", "weights"])
def test_safetensors_with_white_space_in_the_header(name):
    tensor = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}
    header = json.dumps({"weight": tensor}, indent=8).encode()
    values = np.array([1.5, 2.5], "<f4").tobytes()
    Path(name).write_bytes(len(header).to_bytes(8, "little") + header + values)
    assert "weight  (2,)   float32" in text_shown(fnb.File(name))


def test_a_portable_bitmap():
    Image.new("1", (7, 3)).save("mask.pbm")
    assert "7 × 3" in text_shown(fnb.File("mask.pbm"))


@pytest.mark.parametrize("time", ["2030-01-02 03:04:05Z", "2030-01-02 04:04:05 +01:00"])
@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_a_literal_file_with_a_space_in_a_time(time, suffix):
    cells = {"at": {"datetime": time}, "text": {"stringValue": time}}
    literals = {name: {"scalar": {"primitive": cell}} for name, cell in cells.items()}
    text = json.dumps({"literals": literals})
    Path(f"in.{suffix}").write_text(text.replace(f'"{time}"', time, suffix == "yaml"))
    loaded = fnb.load(f"in.{suffix}")
    assert loaded.value("at") == dt.datetime(2030, 1, 2, 3, 4, 5, tzinfo=dt.UTC)
    assert loaded.value("text") == time
