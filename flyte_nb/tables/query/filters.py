"""A grid's filters as SQL. Only operators from a fixed table and placeholders reach the text."""

import decimal
from typing import Any, NamedTuple

import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError, unknown_name
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import period_frequency, zone_of

_TEMPLATES = {
    "=": "{} = ?",
    "!=": "{} IS DISTINCT FROM ?",
    "<": "{} < ?",
    "<=": "{} <= ?",
    ">": "{} > ?",
    ">=": "{} >= ?",
    "contains": "contains(lower({}::VARCHAR), lower(?))",
    "null": "{} IS NULL",
    "not null": "{} IS NOT NULL",
}


class Filter(NamedTuple):
    column: str
    operator: str
    text: str = ""


def condition(
    rule: Filter, sql_name: str, field: pa.Field, order: list[Any]
) -> tuple[str, list[Any]]:
    """`order` lists the categories of a column that has ordered ones."""
    if rule.operator not in _TEMPLATES:
        raise unknown_name("operator", rule.operator, _TEMPLATES)
    sql, kind = _TEMPLATES[rule.operator].format(sql_name), arrow_types.plain_type(field.type)
    if "?" not in sql:
        return sql, []
    frequency = period_frequency(field.type, field)
    if rule.operator == "contains" and not (frequency or pa.types.is_temporal(kind)):
        return sql, [rule.text]
    try:
        value = _ordinal(rule.text, frequency) if frequency else _parse(rule.text, kind)
    except (ValueError, ArithmeticError, pa.ArrowException):
        raise InvalidArgumentError(
            f"{rule.text!r} is no value of {rule.column!r} ({frequency or kind})"
        ) from None
    if rule.operator == "contains":
        return f"{sql_name} = ?", [value]
    if order and rule.operator[0] in "<>":
        if value not in order:
            raise unknown_name("category", value, order)
        return f"list_position(?, {sql_name}) {rule.operator} ?", [order, order.index(value) + 1]
    if pa.types.is_floating(kind) and rule.operator in (">", ">="):  # DuckDB sorts NaN above all
        sql = f"({sql} AND NOT isnan({sql_name}))"
    return sql, [value]


def _parse(text: str, kind: pa.DataType) -> Any:
    """The value as `arrow_types.comparable` presents its column."""
    if arrow_types.is_text(kind):
        return text
    text = text.strip()
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        number = decimal.Decimal(text)
        if not number.is_finite() or number.adjusted() > 38:
            raise ValueError(text)
        return int(number) if number == int(number) else number
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind) or pa.types.is_time(kind):
        return _ticks(text, kind)
    return arrow_types.comparable(pa.array([text]).cast(kind))[0].as_py()


def _ticks(text: str, kind: pa.DataType) -> int:
    import pandas as pd

    if not pa.types.is_timestamp(kind):
        moment = pd.Timedelta(text.replace("d ", " days ") + ":00" * (text.count(":") == 1))
    else:
        moment = pd.Timestamp(pd.to_datetime(text, format="ISO8601"))
        if kind.tz and moment.tz is None:
            moment = moment.tz_localize(zone_of(kind.tz), ambiguous=True)
    if moment is pd.NaT:
        raise ValueError(text)
    return int(moment.as_unit(kind.unit).asm8.view("i8"))


def _ordinal(text: str, frequency: str) -> int:
    import pandas as pd

    period = pd.Period(text.strip().partition("/")[0], frequency)  # a week shows as first/last day
    if period is pd.NaT:
        raise ValueError(text)
    return int(period.ordinal)
