import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Optional

import pydantic
import pytest
from flyteidl2.core.types_pb2 import LiteralType
from support.sdks import through_bytes

import flyte_nb as fnb
from flyte_nb import SimpleTransformer, TypeEngine, TypeTransformer, TypeTransformerFailedError
from flyte_nb.conversion import registry


class Reading:
    def __init__(self, content):
        self.content = content

    def __eq__(self, other):
        return isinstance(other, Reading) and other.content == self.content


class ReadingTransformer(TypeTransformer[Reading]):
    """Hands the content back to the engine, which may find more Readings in it."""

    def __init__(self):
        super().__init__("Reading", Reading)

    def get_literal_type(self, t):
        return LiteralType(simple="INTEGER", structure={"tag": self.name})

    async def to_literal(self, python_val, python_type, expected):
        await asyncio.sleep(0)
        return await TypeEngine.to_literal(python_val.content, None, expected)

    async def to_python_value(self, lv, expected_python_type):
        inner = list[Reading] if lv.HasField("collection") else int
        return Reading(await TypeEngine.to_python_value(lv, inner))


def decimal_as_text():
    return SimpleTransformer(
        "Decimal",
        Decimal,
        LiteralType(simple="STRING"),
        lambda number: fnb.to_literal(str(number)),
        lambda stored: Decimal(stored.scalar.primitive.string_value),
    )


@dataclass
class Log:
    first: Reading
    rest: list[Optional[Reading]]


class Sheet(pydantic.BaseModel, arbitrary_types_allowed=True):
    by_name: dict[str, Reading]


@pytest.fixture(autouse=True)
def _empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "transformers", {})
    registry.forget_codecs()
    yield
    registry.forget_codecs()


def directly(value, python_type):
    return through_bytes(value, python_type)


def awaited(value, python_type):
    async def there_and_back():
        stored = await TypeEngine.to_literal(
            value, python_type, TypeEngine.to_literal_type(python_type)
        )
        return await TypeEngine.to_python_value(stored, python_type)

    return asyncio.run(there_and_back())


def inside_a_running_loop(value, python_type):
    async def cell():
        return through_bytes(value, python_type)

    return asyncio.run(cell())


def from_threads(value, python_type):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(through_bytes, [value] * 4, [python_type] * 4)
    assert others == [first] * 3
    return first


@pytest.mark.parametrize("convert", [directly, awaited, inside_a_running_loop, from_threads])
@pytest.mark.parametrize(
    ("value", "python_type"),
    [
        (Reading(1), Reading),
        (Reading([Reading([Reading(1), Reading(2)]), Reading(3)]), Reading),
        ([[Reading(1), Reading(2)], []], list[list[Reading]]),
        ({"a": Reading(1), "b": None}, dict[str, Optional[Reading]]),
        ({1: Reading(1)}, dict[int, Reading]),
        ([1, Reading(1)], list[int | Reading]),
        ((Reading(1), 2), tuple[Reading, int]),
        (Log(Reading(1), [None, Reading(2)]), Log),
        (Sheet(by_name={"a": Reading(1)}), Sheet),
    ],
)
def test_an_async_transformer_works_anywhere(convert, value, python_type):
    TypeEngine.register(ReadingTransformer())
    assert convert(value, python_type) == value


def test_a_transformer_may_call_the_synchronous_api():
    class Blocking(ReadingTransformer):
        async def to_literal(self, python_val, python_type, expected):
            return fnb.to_literal(python_val.content)

    TypeEngine.register(Blocking())
    value = Reading([Reading([Reading(1), Reading(2)]), Reading(3)])
    assert awaited(value, Reading) == directly(value, Reading) == value


def test_an_awaited_transformer_runs_on_the_callers_loop():
    loops = set()

    class Watching(ReadingTransformer):
        async def to_literal(self, python_val, python_type, expected):
            loops.add(asyncio.get_running_loop())
            return fnb.to_literal(1)

    async def main():
        await TypeEngine.to_literal([Reading(1)] * 3, list[Reading])
        assert loops == {asyncio.get_running_loop()}

    TypeEngine.register(Watching())
    asyncio.run(main())


@pytest.mark.parametrize(("setting", "bound"), [("1", 1), ("3", 3), (None, 10)])
def test_max_coros_bounds_concurrent_work(monkeypatch, setting, bound):
    monkeypatch.delenv("_F_TE_MAX_COROS", raising=False)
    if setting:
        monkeypatch.setenv("_F_TE_MAX_COROS", setting)
    running, counts, all_arrived = set(), [], threading.Barrier(bound, timeout=60)

    class Meeting(ReadingTransformer):
        async def to_literal(self, python_val, python_type, expected):
            running.add(python_val.content)
            counts.append(len(running))
            all_arrived.wait()
            running.remove(python_val.content)
            return fnb.to_literal(1)

    TypeEngine.register(Meeting())
    fnb.to_literal([Reading(n) for n in range(2 * bound)])
    assert max(counts) == bound


def test_a_bad_max_coros_is_named(monkeypatch):
    monkeypatch.setenv("_F_TE_MAX_COROS", "0")
    TypeEngine.register(ReadingTransformer())
    with pytest.raises(ValueError, match="_F_TE_MAX_COROS"):
        fnb.to_literal([Reading(1), Reading(2)])


def test_a_simple_transformer():
    TypeEngine.register(transformer := decimal_as_text())
    assert fnb.to_literal([Decimal("1.50")]) == fnb.to_literal(["1.50"])
    assert asyncio.run(transformer.to_python_value(fnb.to_literal("2"), Decimal)) == 2
    with pytest.raises(TypeTransformerFailedError, match="expected Decimal, found int"):
        fnb.from_literal(fnb.to_literal(1), Decimal)
    with pytest.raises(TypeTransformerFailedError, match="expected Decimal, found float"):
        fnb.to_literal(1.5, Decimal)


def test_a_transformer_may_be_given_in_an_annotation():
    assert fnb.to_literal(Decimal(1), Annotated[Decimal, decimal_as_text()]) == fnb.to_literal("1")


def test_type_assertions_can_be_turned_off():
    transformer = decimal_as_text()
    transformer.type_assertions_enabled = False
    TypeEngine.register(transformer)
    assert through_bytes(1.5, Decimal) == Decimal("1.5")


def test_a_transformers_failure_gets_a_place_and_keeps_its_cause():
    TypeEngine.register(decimal_as_text())
    with pytest.raises(TypeTransformerFailedError, match=r"value\[1\]: transformer 'Decimal'") as e:
        fnb.from_literal(fnb.to_literal(["1", "one"]), list[Decimal])
    assert isinstance(e.value.__cause__, ArithmeticError)


def test_a_transformer_must_return_a_literal():
    TypeEngine.register(SimpleTransformer("Bad", Decimal, LiteralType(), str, Decimal))
    with pytest.raises(TypeTransformerFailedError, match="a Literal from Bad"):
        fnb.to_literal(Decimal(1))


def test_registering_replaces_a_codec_in_use():
    with pytest.warns(fnb.PickleFallbackWarning, match="Reading"):
        assert TypeEngine.get_transformer(Reading).name == "FlytePickle"
    TypeEngine.register(transformer := ReadingTransformer())
    assert TypeEngine.get_transformer(Reading) is transformer
    assert TypeEngine.get_transformer(type("Finer", (Reading,), {})) is transformer
    assert TypeEngine.guess_python_type(fnb.to_literal_type(list[Reading])) == list[Reading]


def test_a_type_has_one_transformer():
    TypeEngine.register(first := ReadingTransformer(), additional_types=[complex])
    for taken in (Reading, complex, int):
        with pytest.raises(fnb.DuplicateHandlerError, match="override=True"):
            TypeEngine.register(decimal_as_text(), [taken])
    TypeEngine.register_additional_type(second := decimal_as_text(), complex)
    assert TypeEngine.get_transformer(complex) is first
    TypeEngine.register_additional_type(second, complex, override=True)
    assert TypeEngine.get_transformer(complex) is second


def test_a_transformer_for_int_leaves_bools_alone():
    TypeEngine.register_additional_type(decimal_as_text(), int, override=True)
    assert fnb.to_literal(True).scalar.primitive.boolean


def test_the_cell_that_registers_a_transformer_can_be_run_again():
    for _ in range(2):

        class Again(ReadingTransformer):
            pass

        TypeEngine.register(Again())
    assert type(TypeEngine.get_transformer(Reading)) is Again


def test_built_in_types_have_transformers_too():
    transformer = TypeEngine.get_transformer(list[int])
    expected = transformer.get_literal_type(list[int])
    stored = asyncio.run(transformer.to_literal([1], list[int], expected))
    assert (transformer.name, stored) == ("Typed List", fnb.to_literal([1]))
    assert asyncio.run(transformer.to_python_value(stored, list[int])) == [1]
