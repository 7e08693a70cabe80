"""ML values as releases stored them. Every later release must open these: never rewrite them."""

from pathlib import Path

import datasets
import pytest
from flytekit.extras.pytorch import PyTorchCheckpoint
from support.ml_values import SAMPLES, Bundle, Sample, changes, dataset, module, tensor

import flyte_nb as fnb

STORED = Path(__file__).parents[2] / "project" / "stored"
WRITTEN_AT = "/tmp/flyte-stored"
VALUES = {
    **SAMPLES,
    "bundle": Sample(Bundle, lambda: Bundle(tensor(), dataset())),
    "optional": Sample(list[datasets.Dataset | None], lambda: [dataset(), None]),
    "checkpoint": Sample(
        PyTorchCheckpoint, lambda: {"module_state_dict": module().state_dict(), "epochs": 3}
    ),
}
# Version 0.1.0 pickled what it could, and refused these.
REFUSED = {"geo", "checkpoint"}


@pytest.mark.parametrize("target", ["flyte", "flytekit"])
@pytest.mark.parametrize(
    ("file", "absent"),
    [("ml_pickles/flyte.pb", REFUSED), ("ml_pickles/flytekit.pb", REFUSED), ("ml/flytekit.pb", ())],
)
def test_each_value_opens_whole_with_its_declared_type(file, absent, target):
    fnb.configure(target=target)
    fnb.RemoteFSPathResolver.add_prefix_mapping(WRITTEN_AT, (STORED / file).parent)
    literals = fnb.load(STORED / file)
    assert set(literals) == VALUES.keys() - absent
    for name in literals:
        assert changes(VALUES[name].make(), literals.value(name, VALUES[name].type)) == [], name
