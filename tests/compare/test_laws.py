"""What `diff` and `replace` promise, for generated types and values."""

import dataclasses
import warnings

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.generated import LEAVES, PLAIN, TEXTS, TYPES, Tide, types_over

import flyte_nb as fnb
from flyte_nb.values.equality import identical

pytestmark = pytest.mark.filterwarnings("ignore::flyte_nb.errors.PickleFallbackWarning")
thorough = settings(max_examples=3 * settings().max_examples)

# Without its type, replace makes a float of an int or a float32 that takes a float's place.
# Nor can it tell a record's bytes, which are stored as text, from a str.
OWN_TYPES = types_over(
    [(cls, st.floats() if cls is float else values) for cls, values in LEAVES if cls is not bytes]
)
UNTYPED = st.recursive(
    st.one_of(PLAIN, *(values for cls, values in LEAVES if cls is not Tide)),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.tuples(inner, inner)
        | st.dictionaries(TEXTS, inner, max_size=2)
    ),
    max_leaves=4,
)


def record_holding(inner):
    cls = dataclasses.make_dataclass("Holder", [("other", inner), ("own", inner)])
    return cls, cls, "x.own"


# For a type: one that holds two values of it, how to build that, and the path to the second.
HOLDERS = st.sampled_from(
    [
        lambda inner: (list[inner], lambda *pair: list(pair), "x[1]"),
        lambda inner: (tuple[inner, inner], lambda *pair: pair, "x[1]"),
        lambda inner: (dict[str, inner], lambda a, b: {"other": a, "own": b}, "x.own"),
        record_holding,
    ]
)


def holding(value, python_type):
    return fnb.load({"x": fnb.to_literal(value, python_type), "y": fnb.to_literal("beside")})


@thorough
@given(TYPES, st.data())
def test_diff_is_empty_exactly_when_typed_values_are_identical(typed, data):
    python_type, values = typed
    a = data.draw(values)
    before, after = holding(a, python_type), holding(data.draw(st.just(a) | values), python_type)
    are_same = identical(before.value("x", python_type), after.value("x", python_type))
    assert bool(fnb.diff(before, after)) != are_same


@thorough
@given(UNTYPED, st.data())
def test_diff_is_empty_exactly_when_plain_values_are_identical(a, data):
    b = data.draw(st.just(a) | UNTYPED)
    assert bool(fnb.diff({"v": a, "n": 1}, {"v": b, "n": 1})) != identical(a, b)


@thorough
@given(OWN_TYPES, HOLDERS, st.booleans(), st.data())
def test_replace_gives_what_save_gives_and_changes_nothing_else(typed, holder, is_stated, data):
    inner, values = typed
    python_type, build, path = holder(inner)
    other, old, new = (data.draw(values) for _ in range(3))
    before = holding(build(other, old), python_type)
    with warnings.catch_warnings(action="error", category=fnb.LossyConversionWarning):
        try:
            after = before.replace(path, new, inner if is_stated else None)
        except (fnb.FlyteNbError, fnb.LossyConversionWarning):
            assert not is_stated  # only the old value shows the type, so it may have to ask
            assume(False)
    saved = holding(build(other, new), python_type)
    assert identical(after.value("x", python_type), saved.value("x", python_type))
    assert after["y"] == before["y"]
    assert all(change.path.startswith(path) for change in fnb.diff(before, after).changes)


@thorough
@given(UNTYPED, UNTYPED)
def test_replacing_none_in_a_dict_gives_what_save_gives(other, new):
    before = fnb.save("before.pb", {"x": fnb.to_literal({"other": other, "own": None}, dict)})
    saved = fnb.save("saved.pb", {"x": fnb.to_literal({"other": other, "own": new}, dict)})
    after = before.replace("x.own", new)
    assert identical(after.value("x"), saved.value("x"))
    assert identical(after.value("x.other"), before.value("x.other"))
