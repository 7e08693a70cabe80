"""The rows that filters and a search leave, in the order of some sorts.

DuckDB sees only the columns that decide, and answers with row numbers. The rows themselves then
come from storage as they are, so no value passes through another type system. Only placeholders
and operators from a fixed table go into the SQL.
"""

import ast
import functools
import re
import uuid
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flyte_nb.errors import InvalidArgumentError, unknown_name
from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import TICKS_PER_SECOND, is_uuid, period_frequency, zone_of
from flyte_nb.tables.query.scans import ScanKey, scanning
from flyte_nb.tables.query.shown import python_order, recipes_of
from flyte_nb.tables.query.spellings import other_spellings
from flyte_nb.tables.stored import StoredTable

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_OPERATORS = (*_COMPARISONS, "contains", "null", "not null")
_IN_NUMBERS_AND_TIMES = re.compile(r"[-+:. \defiant]*", re.IGNORECASE)

Numbers = NDArray[np.int64]

# DuckDB fills what it is given, but cannot spill the best rows so far, which may be long texts.
_MEMORY_TO_TRY = ("200MB", "2GB", "16GB")


class RowFilter(NamedTuple):
    column: str
    operator: str
    text: str = ""


class Condition(NamedTuple):
    sql: str  # with {0} for the key
    key: ScanKey
    values: list[Any]


def _present(key: ScanKey) -> str:
    """The key as SQL in which every missing value is NULL. DuckDB would put NaN above all."""
    is_float = pa.types.is_floating(arrow_types.plain_type(key.field.type))
    return "nullif({0}, 'NaN')" if is_float and key.categories is None else "{0}"


def _condition(rule: RowFilter, key: ScanKey) -> Condition:
    """`key` is what the column sorts by."""
    field, operator, plain = key.field, rule.operator, ScanKey(key.field)
    if operator not in _OPERATORS:
        raise unknown_name("operator", operator, _OPERATORS)
    if operator == "!=":  # all the other rows, also those without a value
        equal = _condition(rule._replace(operator="="), key)
        return equal._replace(sql=f"({equal.sql}) IS NOT true")
    if operator == "contains":
        return _containing(field, rule.text)
    if operator not in _COMPARISONS:
        return Condition(f"{_present(plain)} IS {operator}", plain, [])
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
    if value != value and operator == "=":
        return Condition("isnan({0})", plain, [])
    is_above = operator in (">", ">=") and _present(plain) != "{0}"
    return Condition(
        f"{{0}} {operator} ?" + (" AND NOT isnan({0})" if is_above else ""), plain, [value]
    )


def _containing(field: pa.Field, text: str) -> Condition:
    """Whether the text that is shown for a cell has this in it, in any case."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    is_spelled_alike = kind in (pa.float64(), pa.bool_()) or pa.types.is_integer(kind)
    as_text = bool(period_frequency(field)) or not (is_spelled_alike or arrow_types.is_text(kind))
    sql, key = "contains(lower({0}::VARCHAR), lower(?))", ScanKey(field, as_text)
    if pattern := other_spellings(text):
        return Condition(
            f"({sql} OR regexp_matches(lower({{0}}::VARCHAR), ?))", key, [text, pattern]
        )
    return Condition(sql, key, [text])


def _may_contain(field: pa.Field, text: str) -> bool:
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


class SortKey(NamedTuple):
    column: str
    descending: bool = False


class Selector:
    def __init__(self, table: StoredTable) -> None:
        self.table = table
        self.key = functools.cache(functools.partial(_sort_key, table))

    def count(self, filters: Sequence[RowFilter], search: str) -> int:
        if not (filters or search):
            return self.table.row_count()
        return int(self._select("count(*)", (), filters, search, "")[0])

    def numbers(
        self,
        sorts: Sequence[SortKey],
        filters: Sequence[RowFilter],
        search: str,
        window: range | None = None,
    ) -> Numbers:
        """Missing values come last, and equal rows stay in their order."""
        if not (sorts or filters or search):
            rows = range(self.table.row_count())
            rows = rows if window is None else rows[window.start : window.stop]
            return np.arange(rows.start, rows.stop, dtype=np.int64)
        limit = "" if window is None else f" LIMIT {len(window)} OFFSET {window.start}"
        return self._select("number", sorts, filters, search, f"ORDER BY {{}}number{limit}")

    def thinned(self, filters: Sequence[RowFilter], search: str, share: float) -> Numbers:
        """About that share of the rows, picked by chance but always the same."""
        chance = f"AND hash(number) <= {int(share * (2**64 - 1))}"
        return self._select("number", (), filters, search, f"{chance} ORDER BY number")

    def _select(
        self,
        what: str,
        sorts: Sequence[SortKey],
        filters: Sequence[RowFilter],
        search: str,
        tail: str,
    ) -> Numbers:
        keys: dict[tuple[str, bool, bool], ScanKey] = {}
        values: list[Any] = []

        def written(part: Condition) -> str:
            identity = (part.key.field.name, part.key.as_text, part.key.categories is None)
            keys[identity] = part.key
            values.extend(part.values)
            return part.sql.format(f"c{list(keys).index(identity)}")

        where = [written(_condition(rule, self.key(rule.column))) for rule in filters]
        if search:
            fields = (f for f in self.table.schema if _may_contain(f, search))
            found = [written(_containing(field, search)) for field in fields]
            where.append(f"({' OR '.join(found) or 'false'})")
        order = ""
        for column, descending in sorts:
            key = written(Condition(_present(self.key(column)), self.key(column), []))
            order += f"{key} {'DESC' if descending else 'ASC'} NULLS LAST, "
        sql = f"SELECT {what} FROM t WHERE {' AND '.join(where) or 'true'} {tail.format(order)}"
        return self._run(sql, values, list(keys.values()))

    def _run(self, sql: str, values: list[Any], keys: list[ScanKey]) -> Numbers:
        for memory in _MEMORY_TO_TRY:
            try:
                with scanning(self.table, keys, memory) as connection:
                    (found,) = connection.execute(sql, values).fetchnumpy().values()
                return np.asarray(found, np.int64)
            except duckdb.Error as error:
                cause = str(error).partition("\n")[0]
                if not isinstance(error, duckdb.OutOfMemoryException):
                    break
        self.table.check_unchanged()
        raise InvalidArgumentError(cause)


def _sort_key(table: StoredTable, name: str) -> ScanKey:
    return ScanKey(
        table.empty([name]).table.schema.field(name), categories=_category_order(table, name)
    )


def _category_order(table: StoredTable, name: str) -> pa.Array | None:
    """The categories, lowest first, if pandas would sort by them."""
    kind = table.empty([name]).table.schema.field(name).type
    if arrow_types.is_text(kind) and (texts := python_order(table, name)) is not None:
        return texts
    recipes = [recipes_of(part).get(name, {}) for part in table.parts]
    if recipes and all(recipes):
        from flyte_nb.tables.pandas.columns import category_labels

        distinct = {str(recipe): recipe for recipe in recipes}.values()
        found = [labels for recipe in distinct if (labels := category_labels(recipe)) is not None]
    elif pa.types.is_dictionary(kind) and (kind.ordered or table.schema.pandas_metadata):
        found = [c.dictionary for piece in table.stream([name]) for c in piece.table[0].chunks]
    else:
        return None
    if not found:
        return None
    values = (arrow_types.comparable(labels.cast(arrow_types.plain_type(kind))) for labels in found)
    return pc.unique(pa.chunked_array(values))
