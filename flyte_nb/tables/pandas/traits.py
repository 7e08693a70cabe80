"""How two stored pandas frames differ in what is not in their cells."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from flyte_nb.tables.pandas.columns import revive_dtype, revive_index
from flyte_nb.tables.stored import StoredTable
from flyte_nb.values.equality import identical
from flyte_nb.values.tagged_json import untag
from flyte_nb.wire.hints import Hints

# Text is ``object`` in pandas 2 and ``str`` in pandas 3, which is no change in the data.
_TEXT = ("object", "str", "string")


def other_dtypes(a: StoredTable, b: StoredTable, names: Sequence[str]) -> list[str]:
    """Of these columns. pandas' own footer says less than our hints do."""
    is_exact = "pandas" in a.hints and "pandas" in b.hints
    before, after = (_exact_dtypes(t) if is_exact else _named_dtypes(t) for t in (a, b))
    return [n for n in names if n in before and n in after and before[n] != after[n]]


def other_traits(a: StoredTable, b: StoredTable, *, with_freq: bool) -> Iterator[str]:
    before, after = a.hints.get("pandas"), b.hints.get("pandas")
    if not (before and after):
        if not identical(_attrs(a), _attrs(b)):
            yield "attrs"
        return
    if not identical(untag(before["attrs"]), untag(after["attrs"])):
        yield "attrs"
    if with_freq and before["index"].get("freq") != after["index"].get("freq"):
        yield "the index's freq"
    old, new = revive_index(before["labels"]), revive_index(after["labels"])
    labels = dict(zip(after["columns"], new, strict=True))
    pairs = zip(before["columns"], old, strict=True)
    is_renamed = any(not identical(label, labels.get(name, label)) for name, label in pairs)
    if is_renamed or not identical(list(old.names), list(new.names)):
        yield "the column labels"


def _attrs(table: StoredTable) -> Any:
    """As pandas stores them."""
    if "pandas" in table.hints:
        attrs = untag(table.hints["pandas"]["attrs"])
        return json.loads(json.dumps(attrs, default=str, skipkeys=True))
    return json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))


def _exact_dtypes(table: StoredTable) -> dict[str, object]:
    recipes = table.hints["pandas"]["recipes"]
    return {name: (_family(r["dtype"]), r.get("implied")) for name, r in recipes.items()}


def _family(described: Any) -> object:
    match described:
        case {"string": _, "nan": is_default}:
            return "object" if is_default else "string"
        case {"categories": categories, "ordered": ordered}:
            return json.dumps(revive_index(categories).tolist(), default=repr), ordered
    return described


def _named_dtypes(table: StoredTable) -> dict[str, object]:
    if "pandas" in table.hints:
        recipes = table.hints["pandas"]["recipes"]
        return {name: _kind(_dtype_name(recipe)) for name, recipe in recipes.items()}
    columns = table.schema.pandas_metadata.get("columns", [])
    return {column.get("field_name"): _kind(_stated_name(column)) for column in columns}


def _stated_name(column: dict[str, Any]) -> str:
    return "category" if column.get("pandas_type") == "categorical" else str(column["numpy_type"])


def _dtype_name(recipe: Hints) -> str:
    return "category" if "implied" in recipe else str(revive_dtype(recipe["dtype"]))


def _kind(name: str) -> str:
    """Units and zones are left to the Arrow type."""
    family = name.partition("[")[0]
    return "object" if family in _TEXT else family if family.endswith("64") else name
