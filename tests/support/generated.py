"""Generated types, each with a strategy for its values."""

import dataclasses
import datetime as dt
import enum
from decimal import Decimal
from typing import Union
from zoneinfo import ZoneInfo

import numpy as np
from hypothesis import strategies as st


class Tide(enum.Enum):
    EBB = "FLOOD"
    FLOOD = "rising"


ZONES = st.sampled_from([None, dt.UTC, ZoneInfo("Europe/Oslo"), dt.timezone(dt.timedelta(hours=5))])
INTEGERS = st.integers(-(2**63), 2**63 - 1)
TEXTS = st.text(max_size=5) | st.sampled_from(["path", "uri", "/a", "1", "FLOOD", "item_0", "$a"])
MOMENTS = st.datetimes(
    dt.datetime(2, 1, 1), dt.datetime(9998, 1, 1), timezones=ZONES, allow_imaginary=False
)
KEYS = [(str, TEXTS), (int, INTEGERS), (dt.date, st.dates()), (Tide, st.sampled_from(Tide))]
LEAVES = [
    *KEYS,
    (float, st.floats() | st.floats(width=32).map(np.float32) | st.integers(-9, 9)),
    (bool, st.booleans()),
    (bytes, st.binary(max_size=5)),
    (type(None), st.none()),
    (dt.datetime, MOMENTS.map(lambda moment: moment.replace(fold=0))),
    (dt.timedelta, st.timedeltas()),
    (Decimal, st.decimals(allow_nan=False)),
]


def list_of(item):
    return list[item[0]], st.lists(item[1], max_size=3)


def dict_of(key, item):
    return dict[key[0], item[0]], st.dictionaries(key[1], item[1], max_size=3)


def union_of(variants):
    types, values = zip(*variants, strict=True)
    return Union[types], st.one_of(values)


def tuple_of(items):
    types, values = zip(*items, strict=True)
    return tuple[types], st.tuples(*values)


def record_of(items):
    types, values = zip(*items, strict=True)
    cls = dataclasses.make_dataclass("Record", zip(["path", "b", "c"], types, strict=False))
    cls.__qualname__ = f"Record{id(cls)}"  # or it would pass for another run of the same cell
    return cls, st.builds(cls, *values)


def containers(inner):
    several = st.lists(inner, min_size=1, max_size=3)
    return st.one_of(
        inner.map(list_of),
        st.builds(dict_of, st.sampled_from(KEYS), inner),
        *(several.map(combine) for combine in (union_of, tuple_of, record_of)),
    )


def types_over(leaves):
    return st.recursive(st.sampled_from(leaves), containers, max_leaves=8)


TYPES = types_over(LEAVES)
PLAIN = st.recursive(
    st.none() | st.booleans() | INTEGERS | st.floats() | TEXTS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(TEXTS | INTEGERS, inner, max_size=3)
    ),
    max_leaves=10,
)
