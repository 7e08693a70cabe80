"""Less common things that the SDKs accept and describe."""

import enum
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Optional

import pandas as pd
import pydantic
import pytest
from flytekit import FlyteDirectory, FlyteFile, StructuredDataset, kwtypes
from flytekit.core.annotation import FlyteAnnotation
from flytekit.types.schema import FlyteSchema
from mashumaro.config import BaseConfig
from mashumaro.mixins.json import DataClassJSONMixin
from mashumaro.types import Discriminator
from support.sdks import Flyte, Flytekit, Ours, body_of, outline, packed, through_bytes

import flyte_nb as fnb


class Tide(str, enum.Enum):
    UP = "rising"
    DOWN = "falling"


@dataclass
class Inner:
    n: int


@dataclass
class Config:
    rate: float
    inner: Inner
    sizes: list[int] = field(default_factory=lambda: [1])


class Settings(pydantic.BaseModel):
    rate: float
    name: str = "a"


@pytest.mark.parametrize(
    ("given", "declared", "meant"),
    [
        ({"rate": 0.5, "inner": {"n": 1}}, Config, Config(0.5, Inner(1))),
        ({"n": 1}, Optional[Inner], Inner(1)),
        ([{"n": 1}], list[Inner], [Inner(1)]),
        ({"rate": 0.5}, Settings, Settings(rate=0.5)),
        ("UP", Tide, Tide.UP),
        (["DOWN", None], list[Optional[Tide]], [Tide.DOWN, None]),
    ],
)
def test_a_dict_or_a_name_is_written_as_flyte_writes_it(given, declared, meant):
    assert Ours("flyte").write(given, declared) == Ours("flyte").write(meant, declared)
    assert Flyte().read(Flyte().write(given, declared), declared) == meant


def test_a_variant_that_holds_the_value_itself_comes_first():
    class Wind(enum.Enum):
        CALM = "calm"

    assert through_bytes("UP", Tide | str) == "UP"
    assert through_bytes({"n": 1}, Inner | dict[str, int]) == {"n": 1}
    assert through_bytes(["UP", "CALM"], list[Wind | Tide]) == [Tide.UP, Wind.CALM]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rate": 0.5}, "needs a field 'inner'"),
        ({"rate": 0.5, "inner": {"n": 1}, "size": []}, "no field 'size'; did you mean 'sizes'"),
        ({"rate": 0.5, "inner": {"n": "1"}}, "value.inner.n: expected int"),
    ],
)
def test_a_dict_must_fit_its_dataclass(given, message):
    with pytest.raises(fnb.TypeTransformerFailedError, match=message):
        fnb.to_literal(given, Config)


@dataclass
class Step(DataClassJSONMixin):
    class Config(BaseConfig):
        discriminator = Discriminator(field="tide", include_subtypes=True)

    n: int


@dataclass
class Rise(Step):
    height: float = 0.0
    tide: Tide = Tide.UP


@dataclass
class Fall(Step):
    after: list[Rise] = field(default_factory=list)
    tide: Tide = Tide.DOWN


def test_a_subclass_under_a_discriminator_crosses(engines):
    writer, reader = engines
    for value in (Rise(1, 2.5), Fall(2, [Rise(3)])):
        # flyte itself writes only the fields of the declared class.
        written = writer.write(value, type(value) if writer.name == "flyte" else Step)
        assert reader.read(written, Step) == value


def test_a_subclass_may_be_defined_late_and_hold_its_base():
    with pytest.raises(fnb.TypeTransformerFailedError, match="define or import the class"):
        fnb.from_literal(packed({"n": 1, "tide": "slack", "then": None}), Step)

    @dataclass
    class Slack(Step):
        tide: ClassVar[str] = "slack"
        then: Step | None

    value = Slack(1, Slack(2, Rise(3)))
    assert body_of(fnb.to_literal(value, Step))["tide"] == "slack"
    assert through_bytes(value, Step) == value


def test_subclasses_without_a_tag_are_told_apart():
    @dataclass
    class Base:
        n: int

    @dataclass
    class Left(Base):
        x: int

    @dataclass
    class Right(Base):
        x: int

    values = [Base(0), Left(1, 2), Right(1, 2)]
    declared = list[Annotated[Base, Discriminator(include_subtypes=True)]]
    assert through_bytes(values, declared) == values


@dataclass
class Legacy:
    table: FlyteSchema[kwtypes(n=int)]


@pytest.mark.parametrize("writer", ["ours", "flytekit"])
def test_a_flyte_schema_crosses_in_a_dataclass_and_in_a_union(writer):
    ours, flytekit = Ours("flytekit"), Flytekit()
    writer, reader = (ours, flytekit) if writer == "ours" else (flytekit, ours)
    with flytekit._running():
        table = Legacy.__annotations__["table"]()
        table.open().write(pd.DataFrame({"n": [1, 2]}))
    back = reader.read(writer.write(Legacy(table), Legacy), Legacy)
    assert back.table.open().all().n.tolist() == [1, 2]
    optional = Optional[type(table)]
    assert reader.read(writer.write(table, optional), optional).open().all().n.tolist() == [1, 2]


def records_of(file, folder, table):
    @dataclass
    class Data:
        a: file
        b: list[folder]
        c: table

    class Model(pydantic.BaseModel):
        a: file
        b: list[folder]
        c: table

    return Data, Model


def test_references_have_flytekits_schemas():
    theirs = records_of(FlyteFile, FlyteDirectory, StructuredDataset)
    with_ours = records_of(fnb.File, fnb.Dir, fnb.DataFrame)
    for declared, ours in (*zip(theirs, theirs), *zip(theirs, with_ours), (Legacy, Legacy)):  # noqa: B905
        expected = outline(Flytekit().literal_type(declared))
        assert outline(Ours("flytekit").literal_type(ours)) == expected


NOTE = FlyteAnnotation({"unit": {"name": "m", "steps": [1, 2]}})


@dataclass
class Noted:
    n: Annotated[int, NOTE]


@pytest.mark.parametrize(
    "declared",
    [
        Annotated[int, NOTE],
        list[Annotated[int, NOTE]],
        Annotated[list[int], NOTE],
        Annotated[Optional[int], NOTE],
        Optional[Annotated[int, NOTE]],
        Annotated[FlyteFile, NOTE],
        Noted,
    ],
)
def test_a_flyte_annotation_goes_where_the_sdk_puts_it(sdk, ours, declared):
    if sdk.name == "flyte":
        assert "unit" not in str(ours.literal_type(declared))
    else:
        assert outline(ours.literal_type(declared)) == outline(sdk.literal_type(declared))
