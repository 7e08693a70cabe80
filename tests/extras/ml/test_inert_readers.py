"""The readers that run no code give the values that the libraries themselves load."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
import safetensors.torch
import torch

from flyte_nb.readers.arrays import Array
from flyte_nb.readers.byte_sources import InMemory
from flyte_nb.readers.structures import leaves, read_structure

files = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("library_files.py"))))


def arrays_in(path):
    found = leaves(read_structure(InMemory(path.read_bytes())))
    return {steps: leaf for steps, leaf in found if isinstance(leaf, Array)}


def assert_same(array, tensor):
    assert (f"torch.{array.type_name}", array.shape) == (str(tensor.dtype), tensor.shape)
    wide = tensor.detach().to(torch.complex128).numpy()
    assert np.array_equal(array.read().astype(complex), wide, equal_nan=True)


@pytest.mark.parametrize("name", files.TORCH_WRITERS)
def test_tensors_of_every_type_and_layout(name):
    base = torch.arange(24.0).reshape(2, 3, 4) / 4
    tensors = {str(dtype): base.to(dtype) for dtype in files.DTYPES}
    tensors |= {
        "view": base.permute(2, 0, 1)[1:, :, ::2],
        "repeated": base[0, 0].expand(5, 4),
        "scalar": base[1, 1, 1],
        "empty": base[:0],
        "parameter": torch.nn.Parameter(base),
    }
    files.TORCH_WRITERS[name](tensors, Path(name))
    found = arrays_in(Path(name))
    for key, tensor in tensors.items():
        assert_same(found[(key,)], tensor)


def test_safetensors():
    every_byte = torch.arange(256, dtype=torch.uint8)
    tensors = {str(dtype): torch.eye(3).to(dtype) for dtype in files.DTYPES}
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2):
        tensors[f"all of {dtype}"] = every_byte.clone().view(dtype)
    safetensors.torch.save_file(tensors, "weights")
    found = arrays_in(Path("weights"))
    for key, tensor in tensors.items():
        assert_same(found[(key,)], tensor)


@pytest.mark.parametrize("compress", [0, 3, "gzip", "bz2", "xz", "lzma"])
def test_joblib(compress):
    grid = np.arange(12.0).reshape(3, 4)
    joblib.dump([grid, np.array([None, "a"]), grid.T, grid[:0]], "arrays", compress=compress)
    found = arrays_in(Path("arrays"))
    assert [array.read().tolist() for array in found.values()] == [
        grid.tolist(),
        grid.T.tolist(),
        [],
    ]
