"""Looking at a value leaves nothing in the store, and little on the disk."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.storage import transfer

FRAME = pd.DataFrame({"n": range(1000)})


def scratch_bytes():
    return sum(p.stat().st_size for p in Path(transfer.scratch_root()).rglob("*") if p.is_file())


@pytest.mark.parametrize("look", [fnb.explore, lambda value: fnb.diff(value, value)])
@pytest.mark.parametrize(
    "value", [FRAME, {"a": [FRAME], "b": 1}, np.zeros(50_000), fnb.DataFrame(FRAME, "named")]
)
def test_many_looks_cost_the_disk_of_one(look, value):
    look(value)
    after_one = scratch_bytes()
    for _ in range(3):
        look(value)
    assert scratch_bytes() == after_one
    assert list(Path().iterdir()) == []


def test_an_explorer_outlives_another_on_the_same_frame():
    first, second = fnb.explore(FRAME), fnb.explore(FRAME)
    second.close()
    fnb.diff(FRAME, FRAME)
    assert first.value().equals(FRAME)


def test_a_handle_that_was_looked_at_still_converts_to_lasting_data():
    handle = fnb.DataFrame(FRAME)
    fnb.explore(handle)
    fnb.diff(handle, handle)
    literal = fnb.to_literal(handle)
    assert Path(literal.scalar.structured_dataset.uri).is_relative_to(Path("flyte_data").absolute())
    assert fnb.from_literal(literal).equals(FRAME)
