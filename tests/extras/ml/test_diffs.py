"""`diff` and `roundtrip` compare tensors, state dicts and models by value."""

import copy

import pytest
import torch
from flyteidl2.core.literals_pb2 import Literal
from sklearn.base import BaseEstimator
from support import ml_values
from support.sdks import Flytekit

import flyte_nb as fnb

pytestmark = pytest.mark.filterwarnings("ignore::flyte_nb.errors.PickleFallbackWarning")


@pytest.fixture(autouse=True, params=["flyte", "flytekit"])
def _either_target(request):
    fnb.configure(target=request.param)


def found(a, b, **options):
    fnb.save("a.pb", {"x": a})
    fnb.save("b.pb", {"x": b})
    report = fnb.diff("a.pb", "b.pb", **options)
    return [(change.path, change.before, change.after, change.detail) for change in report.changes]


def test_tensors_report_how_many_elements_differ_and_by_how_much():
    a, b = torch.tensor([1, 2, 3.0]).bfloat16(), torch.tensor([1, 2.25, 3.5]).bfloat16()
    layout = "Tensor bfloat16[3]"
    assert found(a, b) == [("x", layout, layout, "2 of 3 elements differ, by up to 0.5")]
    assert found(a, b, tolerance=0.3)[0][3] == "1 of 3 elements differs, by up to 0.5"
    assert found(a, b, tolerance=0.5) == []


def test_shape_dtype_and_requires_grad_are_changes():
    a = torch.ones(2)
    assert found(a, torch.ones(1, 2)) == [
        ("x", "Tensor float32[2]", "Tensor float32[1, 2]", "shape")
    ]
    assert found(a, a.double()) == [("x", "Tensor float32[2]", "Tensor float64[2]", "type")]
    assert found(a, a.clone().requires_grad_()) == [("x.requires_grad", "False", "True", "")]


def test_equal_values_in_other_memory_are_equal():
    square = torch.tensor([[1.0, float("nan")], [3, 4]])
    assert found(square.T.contiguous(), square.T) == []
    assert found(torch.arange(9)[2:4], torch.tensor([2, 3])) == []
    assert found(ml_values.module(), ml_values.module()) == []


@pytest.mark.parametrize("make", [torch.Tensor.to_sparse, torch.Tensor.conj])
def test_no_change_hides_in_an_unusual_tensor(make):
    a = torch.tensor([1j, 0])
    assert found(make(a), make(2 * a))
    assert found(a, make(a))


def test_a_state_dict_and_a_module_name_the_weight():
    before = ml_values.module()
    after = copy.deepcopy(before)
    after[0].bias.data += 0.25
    detail = "1 of 1 element differs, by up to 0.25"
    assert [(path, d) for path, _, _, d in found(before.state_dict(), after.state_dict())] == [
        ("x['0.bias']", detail)
    ]
    assert [(path, d) for path, _, _, d in found(before, after)] == [("x['0'].bias", detail)]
    assert found(before, after, tolerance=0.25) == []
    assert ("x.training", "False", "True", "") in found(before, copy.deepcopy(before).train())


def test_an_estimator_equals_flytekits_file_of_it_until_it_is_fitted_again():
    fnb.configure(target="flytekit")
    theirs = Literal.FromString(Flytekit().write(ml_values.estimator(), BaseEstimator))
    assert not fnb.diff(theirs, fnb.to_literal(ml_values.estimator()))
    refitted = ml_values.estimator().fit([[1.0], [4.0]], [1.0, 4.0])
    (change,) = fnb.diff(theirs, fnb.to_literal(refitted)).changes
    assert change.path.endswith("constant_")
    assert change.detail == "1 of 1 element differs, by up to 1"


def test_changed_code_is_never_called_equal():
    def network(factor):
        class Scaling(torch.nn.Linear):
            def forward(self, x):
                return factor * x

        torch.manual_seed(0)
        return Scaling(1, 1)

    (change,) = fnb.diff(network(2), network(3)).changes
    assert change.kind == "not compared"


class Adding(torch.nn.Linear):
    def forward(self, x):
        return x + self.weight


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript_with_other_code_and_the_same_weights():
    layer = torch.nn.Linear(1, 1)
    other = Adding(1, 1)
    other.load_state_dict(layer.state_dict())
    for name, module in (("a.pt", layer), ("again.pt", layer), ("b.pt", other)):
        torch.jit.script(module).save(name)
    assert not fnb.diff(fnb.File("a.pt"), fnb.File("again.pt"))
    assert any("code/" in c.path for c in fnb.diff(fnb.File("a.pt"), fnb.File("b.pt")).changes)


class Rounding(torch.nn.Linear):
    def __getstate__(self):
        return {**vars(self), "_parameters": {"weight": torch.nn.Parameter(self.weight.round())}}


def test_roundtrip_reports_elements_too():
    layer = Rounding(2, 1, bias=False)
    layer.weight.data = torch.tensor([[1.0, 2.25]])
    changes = {change.path: change.after for change in fnb.roundtrip(layer).changes}
    assert changes["value.weight"] == "float32[1, 2]: 1 of 2 elements differs, by up to 0.25"
