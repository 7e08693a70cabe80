"""Cells that define types get run again."""

import dataclasses
import gc
import subprocess
import sys
import types
import weakref

import pytest
from support.sdks import through_bytes

import flyte_nb as fnb

IMPORTS = "import enum, pydantic, typing\nfrom dataclasses import dataclass"
DEFINITIONS = {
    "dataclass": ("@dataclass\nclass Thing:\n    n: int", "Thing(n=1)"),
    "model": ("class Thing(pydantic.BaseModel):\n    n: int", "Thing(n=1)"),
    "named tuple": ("class Thing(typing.NamedTuple):\n    n: int", "Thing(n=1)"),
    "enum": ("class Thing(enum.Enum):\n    A = 'a'", "Thing.A"),
}
definitions = pytest.mark.parametrize(("cell", "make"), DEFINITIONS.values(), ids=DEFINITIONS)


@pytest.fixture
def notebook(monkeypatch):
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    module.run = lambda cell: exec(cell, vars(module))
    module.value = lambda code: eval(code, vars(module))
    module.run(IMPORTS)
    return module


@definitions
def test_old_values_stay_usable(notebook, cell, make):
    notebook.run(cell)
    old = notebook.value(make)
    stored = fnb.to_literal(old)
    notebook.run(cell)
    new, cls = notebook.value(make), notebook.Thing
    assert fnb.to_literal(old, cls) == stored
    assert type(fnb.from_literal(stored, cls)) is cls
    assert through_bytes([old, new, None], list[int | cls | None]) == [new, new, None]
    assert through_bytes({1: old}, dict[int, cls]) == {1: new}
    assert fnb.from_literal(fnb.to_literal([old, new]), list[cls]) == [new, new]


@definitions
def test_an_old_class_is_not_kept_alive(notebook, cell, make):
    notebook.run(cell)
    through_bytes([notebook.value(make)], list[notebook.Thing])
    old = weakref.ref(notebook.Thing)
    notebook.run(cell)
    fnb.to_literal(1)
    gc.collect()
    assert old() is None


def test_classes_that_a_function_makes_are_not_kept_without_bound():
    made = (dataclasses.make_dataclass("Made", [("n", int)]) for _ in range(600))
    first, *_ = [(weakref.ref(cls), fnb.to_literal_type(cls))[0] for cls in made]
    gc.collect()
    assert first() is None


def test_no_code_of_ours_runs_in_a_collection_where_it_would_swallow_an_interrupt():
    assert [hook for hook in gc.callbacks if "flyte_nb" in hook.__module__] == []


def test_fields_may_come_and_go(notebook):
    notebook.run("@dataclass\nclass Thing:\n    n: int\n    gone: int")
    old = notebook.Thing(1, 2)
    notebook.run("@dataclass\nclass Thing:\n    n: int\n    added: int = 3")
    with pytest.warns(fnb.LossyConversionWarning, match="no field 'gone'"):
        assert through_bytes(old, notebook.Thing) == notebook.Thing(1, 3)
    notebook.run("@dataclass\nclass Thing:\n    n: int\n    needed: int")
    with pytest.raises(fnb.TypeTransformerFailedError, match="needs a field 'needed'"):
        fnb.to_literal(old, notebook.Thing)


def test_a_removed_member_is_named(notebook):
    notebook.run("class Thing(enum.Enum):\n    A = 'a'")
    old = notebook.Thing.A
    notebook.run("class Thing(enum.Enum):\n    B = 'b'")
    with pytest.raises(fnb.TypeTransformerFailedError, match="since been removed"):
        fnb.to_literal(old, notebook.Thing)


def test_an_annotation_that_is_a_name_follows_the_new_class(notebook):
    notebook.run("@dataclass\nclass Inner:\n    n: int")
    notebook.run("@dataclass\nclass Outer:\n    inner: 'Inner'")
    fnb.to_literal(notebook.value("Outer(Inner(1))"))
    notebook.run("@dataclass\nclass Inner:\n    n: int\n    added: int")
    value = notebook.value("Outer(Inner(1, 2))")
    assert through_bytes(value, notebook.Outer) == value


def test_converting_plain_values_imports_no_heavy_library():
    script = (
        "import sys, flyte_nb as fnb\n"
        "fnb.from_literal(fnb.to_literal({'a': [(1, 'b'), None]}))\n"
        "print(*{'flyte', 'flytekit', 'pydantic', 'pandas', 'numpy', 'IPython'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
