"""Generated types, with generated values of them."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.generated import PLAIN, TYPES
from support.sdks import assert_exact

import flyte_nb as fnb
from flyte_nb.paths import format_path, parse_path
from flyte_nb.values.equality import identical

pytestmark = pytest.mark.filterwarnings("ignore::flyte_nb.errors.PickleFallbackWarning")


@pytest.mark.parametrize("target", ["flyte", "flytekit"])
@settings(max_examples=3 * settings().max_examples)
@given(TYPES, st.data())
def test_any_value_of_any_nested_type_comes_back(target, typed, data):
    fnb.configure(target=target)
    python_type, values = typed
    assert_exact(data.draw(values), python_type)


@given(PLAIN)
def test_any_plain_data_comes_back_without_a_type(value):
    assert_exact(value)


@given(TYPES, st.data())
def test_anything_in_a_bare_dict_comes_back_or_is_told(typed, data):
    value = {"x": data.draw(typed[1])}
    try:
        assert_exact(value, dict)
    except fnb.LossyConversionWarning:
        return


@given(st.lists(st.text() | st.integers(), min_size=1))
def test_a_path_reads_back_from_its_text(steps):
    assert parse_path(format_path(steps)) == steps


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, 1.0),
        (1, True),
        (0.0, -0.0),
        ([1], (1,)),
        ({1: 0}, {True: 0}),
        (Decimal("1.0"), Decimal(1)),
        (np.zeros(1), np.zeros(1, "f4")),
        (
            dt.datetime(2030, 1, 1, tzinfo=dt.UTC),
            dt.datetime(2030, 1, 1, 1, tzinfo=ZoneInfo("Europe/Oslo")),
        ),
    ],
    ids=repr,
)
def test_equal_values_need_not_be_identical(a, b):
    assert not identical(a, b)
