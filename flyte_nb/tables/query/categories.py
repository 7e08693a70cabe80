"""Columns whose values have an order of their own."""

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.tables import arrow_types
from flyte_nb.tables.query.shown import python_order, recipes_of
from flyte_nb.tables.stored import StoredTable


def category_order(table: StoredTable, name: str) -> pa.Array | None:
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
