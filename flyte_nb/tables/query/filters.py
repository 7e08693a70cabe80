"""A grid's filters as SQL. Only operators from a fixed table and placeholders reach the text."""

import ast
import re
import uuid
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError, unknown_name
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import TICKS_PER_SECOND, is_uuid, period_frequency, zone_of
from flyte_nb.tables.query.scans import ScanKey

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_OPERATORS = (*_COMPARISONS, "contains", "null", "not null")
_IN_NUMBERS_AND_TIMES = re.compile(r"[-+:. \defina]*", re.IGNORECASE)


class RowFilter(NamedTuple):
    column: str
    operator: str
    text: str = ""


class Condition(NamedTuple):
    sql: str  # with {0} for the key
    key: ScanKey
    values: list[Any]


def present(key: ScanKey) -> str:
    """The key as SQL in which every missing value is NULL. DuckDB would put NaN above all."""
    is_float = pa.types.is_floating(arrow_types.plain_type(key.field.type))
    return "nullif({0}, 'NaN')" if is_float and key.categories is None else "{0}"


def condition(rule: RowFilter, key: ScanKey) -> Condition:
    """`key` is what the column sorts by."""
    field, operator, plain = key.field, rule.operator, ScanKey(key.field)
    if operator not in _OPERATORS:
        raise unknown_name("operator", operator, _OPERATORS)
    if operator == "contains":
        return containing(field, rule.text)
    if operator not in _COMPARISONS:
        return Condition(f"{present(plain)} IS {operator}", plain, [])
    if arrow_types.plain_type(field.type).num_fields:
        return Condition(f"{{0}} {operator} ?", ScanKey(field, as_text=True), [rule.text])
    try:
        value = _parse(rule.text, field)
    except (ValueError, ArithmeticError, SyntaxError, TypeError, pa.ArrowException):
        kind = period_frequency(field) or arrow_types.value_type_text(field.type)
        raise InvalidArgumentError(
            f"{rule.text!r} is no value of {rule.column!r} ({kind})"
        ) from None
    if key.categories is not None and operator[0] in "<>":
        if value not in (order := key.categories.to_pylist()):
            raise InvalidArgumentError(
                f"{rule.column!r} has an order of its own, in which {rule.text!r} has no place; "
                "compare it with one of its values"
            )
        return Condition(f"{{0}} {operator} ?", key, [order.index(value)])
    if value != value and operator in ("=", "!="):
        return Condition("isnan({0})" if operator == "=" else "NOT isnan({0})", plain, [])
    is_above = operator in ("!=", ">", ">=") and present(plain) != "{0}"
    return Condition(
        f"{{0}} {operator} ?" + (" AND NOT isnan({0})" if is_above else ""), plain, [value]
    )


def containing(field: pa.Field, text: str) -> Condition:
    """Whether the text that is shown for a cell has this in it, in any case."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    is_spelled_alike = kind in (pa.float64(), pa.bool_()) or pa.types.is_integer(kind)
    as_text = bool(period_frequency(field)) or not (is_spelled_alike or arrow_types.is_text(kind))
    return Condition("contains(lower({0}::VARCHAR), lower(?))", ScanKey(field, as_text), [text])


def may_contain(field: pa.Field, text: str) -> bool:
    """Spares a search for a word the work of spelling out every number."""
    kind = arrow_types.plain_type(field.type)
    is_figures = (
        arrow_types.is_number(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    )
    return not is_figures or bool(period_frequency(field) or _IN_NUMBERS_AND_TIMES.fullmatch(text))


def _parse(text: str, field: pa.Field) -> Any:
    """The value as `arrow_types.comparable` presents its column."""
    kind = arrow_types.plain_type(field.type)
    if arrow_types.is_text(kind):
        return text
    text = text.strip()
    if frequency := period_frequency(field):
        return _ordinal(text, frequency)
    if is_uuid(field.type):
        return uuid.UUID(text).bytes
    if "binary" in str(kind):
        return bytes(ast.literal_eval(text)) if re.match("b['\"]", text) else text.encode()
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        number = Decimal(text)
        if not number.is_finite() or number.adjusted() > 76:
            raise ValueError(text)
        return _simplest(number)
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind) or pa.types.is_time(kind):
        return _ticks(text, kind)
    return arrow_types.comparable(pa.array([text]).cast(kind))[0].as_py()


def _simplest(number: Decimal) -> int | Decimal:
    return int(number) if number == int(number) else number


def _ticks(text: str, kind: pa.DataType) -> int | Decimal:
    import pandas as pd

    if pa.types.is_timestamp(kind):
        moment = pd.Timestamp(pd.to_datetime(text, format="ISO8601"))
        if kind.tz and moment.tz is None:
            moment = moment.tz_localize(zone_of(kind.tz), ambiguous=True)
    else:
        span = text.removeprefix("-").replace("d ", " days ") + (
            ":00" if text.count(":") == 1 else ""
        )
        moment = -pd.Timedelta(span) if text.startswith("-") else pd.Timedelta(span)
    if moment is pd.NaT:
        raise ValueError(text)
    ticks = int(moment.asm8.view("i8")) * TICKS_PER_SECOND[kind.unit]
    return _simplest(Decimal(ticks) / TICKS_PER_SECOND[moment.unit])


def _ordinal(text: str, frequency: str) -> int:
    import pandas as pd

    period = pd.Period(text.partition("/")[0], frequency)  # a week shows as first/last day
    if period is pd.NaT:
        raise ValueError(text)
    return int(period.ordinal)
