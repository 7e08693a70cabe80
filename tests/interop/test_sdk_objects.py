"""What the SDKs hand to a notebook opens as it is."""

from flyte.remote import ActionInputs, ActionOutputs
from flyteidl.core import errors_pb2, literals_pb2
from flyteidl2.task.common_pb2 import Inputs, Outputs
from flytekit.core.type_engine import LiteralsResolver
from flytekit.models import literals as models

import flyte_nb as fnb

ONE = literals_pb2.Literal(scalar={"primitive": {"integer": 1}})


def test_single_literals_of_flyte_1():
    for thing in (ONE, models.Literal.from_flyte_idl(ONE)):
        assert fnb.from_literal(thing) == fnb.load(thing).value("o0") == 1
        assert fnb.save("inputs.pb", {"n": thing, "m": 2}).value("n") == 1


def test_named_literals_of_both_generations():
    message = literals_pb2.LiteralMap(literals={"n": ONE})
    model = models.LiteralMap.from_flyte_idl(message)
    data = message.SerializeToString()
    for thing in (
        message,
        model,
        model.literals,
        LiteralsResolver(model.literals),
        ActionInputs(pb2=Inputs.FromString(data), data={"n": 1}),
        ActionOutputs(Outputs.FromString(data), (1,), ["n"]),
    ):
        assert (
            dict(fnb.load(thing)) == dict(fnb.save("inputs.pb", thing)) == {"n": fnb.to_literal(1)}
        )


def test_an_error_of_flyte_1_keeps_its_own_fields():
    document = errors_pb2.ErrorDocument(error={"code": "E", "message": "boom", "worker": "w0"})
    assert fnb.load(document).error.error.message == "boom"
    fnb.save("error.pb", fnb.load(document.SerializeToString()))
    with open("error.pb", "rb") as saved:
        assert errors_pb2.ErrorDocument.FromString(saved.read()) == document
