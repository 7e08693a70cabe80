"""Inline views of what is too large to read. Imports and clients are warm; caches are not."""

import json
import math
import os
import pickle
import statistics
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.proxy import slow_proxy
from support.s3 import KEY, SECRET, s3_server

from benchmarks.measuring import Cost, heading, in_new_process, measure, milliseconds, row, verdict

LAYERS, SIDE = 128, 2048  # of float32, which makes 2 GiB
FLOATS, FILES = 1_000_000, 100_000
REPEATS = 3
OUTPUT_BYTES = 50_000


def write_npy(path: Path, layers: int) -> None:
    import numpy as np

    np.lib.format.open_memmap(path, "w+", "f4", (layers, SIDE, SIDE))[0, 0] = range(SIDE)


def write_pickle(path: Path, layers: int) -> None:
    import numpy as np

    with path.open("wb") as stream:
        pickle.dump(np.zeros((layers, SIDE, SIDE), "f4"), stream, protocol=5)


def write_torch(path: Path, layers: int) -> None:
    """A state dict as ``torch.save`` lays it out, so that the benchmark needs no torch."""
    tensors = "".join(
        f"V{n}.weight\nctorch._utils\n_rebuild_tensor_v2\n"
        f"((Vstorage\nctorch\nFloatStorage\nV{n}\nVcpu\nI{SIDE * SIDE}\ntQ"
        f"I0\n(I{SIDE}\nI{SIDE}\nt(I{SIDE}\nI1\ntI00\nccollections\nOrderedDict\n(tRtRs"
        for n in range(layers)
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("state/data.pkl", f"(d{tensors}.")
        archive.writestr("state/version", "3")
        for n in range(layers):
            archive.writestr(f"state/data/{n}", bytes(4 * SIDE * SIDE))


def write_safetensors(path: Path, layers: int) -> None:
    size = 4 * SIDE * SIDE
    tensors = {
        f"{n}.weight": {
            "dtype": "F32",
            "shape": [SIDE, SIDE],
            "data_offsets": [n * size, (n + 1) * size],
        }
        for n in range(layers)
    }
    header = json.dumps(tensors).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header)
    os.truncate(path, 8 + len(header) + layers * size)


# The name of a file, its writer, and what its view has to say.
LARGE_FILES: dict[str, tuple[str, Callable[[Path, int], None], str]] = {
    "an array in `.npy`": ("a.npy", write_npy, "mean (sampled)"),
    "an array in a pickle": ("a.pkl", write_pickle, "mean (sampled)"),
    "a torch checkpoint": ("a.pt", write_torch, f"{LAYERS * SIDE * SIDE:,}"),
    "safetensors": ("a.safetensors", write_safetensors, f"{LAYERS * SIDE * SIDE:,}"),
}


def _cost_of_showing(thing: Any, small: Any, words: str, repeats: int) -> tuple[Cost, int]:
    """Also the size of the output, as a notebook saves it."""
    from support.views import saved_size

    from flyte_nb.notebook.display import show

    show(small)
    bundles, costs = zip(*(measure(lambda: show(thing)) for _ in range(repeats)), strict=True)
    if words not in bundles[0]["text/plain"]:
        raise AssertionError(bundles[0]["text/plain"])
    median = costs[0]._replace(seconds=statistics.median(cost.seconds for cost in costs))
    return median, saved_size(bundles[0])


def show_file(uri: str, small: str, words: str, endpoint: str) -> tuple[Cost, int]:
    import flyte_nb as fnb
    from flyte_nb.storage import timeouts

    timeouts.TIMEOUT_SECONDS = 600  # bytes are counted here, however busy the machine is
    os.environ["FLYTE_AWS_ENDPOINT"] = endpoint
    fnb.configure(raw_data_prefix="s3://large/raw")  # a view reads only buckets that were named
    return _cost_of_showing(fnb.File(uri), fnb.File(small), words, repeats=1)


def show_floats() -> tuple[Cost, int]:
    import flyte_nb as fnb

    large, small = (fnb.to_literal([math.sin(n) for n in range(count)]) for count in (FLOATS, 99))
    return _cost_of_showing(large, small, f"count: {FLOATS:,}", REPEATS)


def show_folder(folder: Path) -> tuple[Cost, int]:
    import flyte_nb as fnb

    for name, count in (("many", FILES), ("few", 9)):
        (folder / name).mkdir()
        for n in range(count):
            (folder / name / f"sample_{n}.txt").write_text("text")
    many, few = fnb.Dir(folder / "many"), fnb.Dir(folder / "few")
    return _cost_of_showing(many, few, f"{FILES:,} files", REPEATS)


def _row(work: str, measured: str, limit: str, holds: bool, output: int) -> None:
    row(work, measured, limit, f"{output / 1e3:.1f} kB", verdict(holds and output < OUTPUT_BYTES))


def _large_files(folder: Path) -> None:
    import s3fs

    with s3_server(folder / "s3") as endpoint, slow_proxy(endpoint) as proxy:
        fs = s3fs.S3FileSystem(endpoint_url=endpoint, key=KEY, secret=SECRET)
        fs.mkdir("large")
        for title, (name, write, words) in LARGE_FILES.items():
            path, small, uri = folder / name, folder / f"small-{name}", f"s3://large/{name}"
            write(path, LAYERS)
            write(small, 1)
            fs.put_file(str(path), uri)
            for place, location in (("local", str(path)), ("on S3", uri)):
                proxy.traffic()
                cost, output = in_new_process(show_file, location, str(small), words, proxy.url)
                read = proxy.traffic().received if location == uri else cost.bytes_read
                _row(
                    f"2 GB, {title}, {place}",
                    f"{read / 1e6:.2f} MB read",
                    "4 MB",
                    read < 4e6,
                    output,
                )
            path.unlink()
            fs.rm(uri)


def run(folder: Path) -> None:
    heading("Inline views", "Of", "Measured", "Limit", "Output (limit 50 kB)", "Holds")
    _large_files(folder)
    for title, (cost, output), limit in (
        ("A list of a million floats", in_new_process(show_floats), 0.5),
        ("A local folder of 100,000 files", in_new_process(show_folder, folder), 1.0),
    ):
        _row(title, milliseconds(cost.seconds), f"{limit:g} s", cost.seconds <= limit, output)
