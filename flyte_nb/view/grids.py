"""The two small tables of a dataset's static view, for HTML and text alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from flyte_nb.view.model import Cell as Cell
from flyte_nb.view.model import Column, Node, Table
from flyte_nb.view.wording import counted


class Grid(NamedTuple):
    headers: list[str]
    rows: list[list[Cell]]
    numeric: frozenset[int] = frozenset()


def grids_of(table: Table) -> list[Grid]:
    return [_row_grid(table)] if table.get("bare") else [_column_grid(table), _row_grid(table)]


def plain_table(columns: Mapping[str, Sequence[str | int]], total: int) -> Table:
    """The first of `total` rows of texts and counts, without importing pyarrow."""
    kinds = {n: "number" if isinstance(cells[0], int) else "text" for n, cells in columns.items()}
    rows = zip(*columns.values(), strict=True)
    return Table(
        columns=[Column(name=name, type="", kind=kind, kept=True) for name, kind in kinds.items()],
        columnCount=len(columns),
        rowCount=total,
        shown=list(columns),
        rows=[[cell if isinstance(cell, str) else f"{cell:,}" for cell in row] for row in rows],
        bare=True,
    )


def _column_grid(table: Table) -> Grid:
    columns = table["columns"]
    getters: dict[str, Callable[[Column], str]] = {
        "column": _name,
        "stored": lambda c: c["type"],
        "declared": _declared,
        "nulls": lambda c: f"{c['nulls']:,}" if "nulls" in c else "",
        "min": lambda c: (c["min"] or '""') if "min" in c else "",
        "max": lambda c: (c["max"] or '""') if "max" in c else "",
    }
    if not all(column["kept"] for column in columns):
        getters["projection"] = lambda c: "kept" if c["kept"] else "dropped"
    used = {header: get for header, get in getters.items() if any(map(get, columns))}
    numeric = frozenset(i for i, header in enumerate(used) if header == "nulls")
    return Grid(list(used), [[get(c) for get in used.values()] for c in columns], numeric)


def _name(column: Column) -> str:
    is_unmarked = column.get("isIndex", False) and not column["name"].startswith("(index")
    return column["name"] + (" (index)" if is_unmarked else "")


def _declared(column: Column) -> str:
    return column.get("declared", "") + (" (mismatch)" if column.get("mismatch") else "")


def _row_grid(table: Table) -> Grid:
    kinds = {column["name"]: column["kind"] for column in table["columns"]}
    numeric = frozenset(i for i, name in enumerate(table["shown"]) if kinds.get(name) == "number")
    rows: list[list[Cell]] = [
        ['""' if cell == "" else cell for cell in row] for row in table["rows"]
    ]
    return Grid(table["shown"], rows, numeric)


def left_out(node: Node) -> list[str]:
    """What a static view does not show of a node's members."""
    missing = node.get("count", 0) - len(node.get("children", []))
    return [f"… {missing:,} more left out"] if missing > 0 else []


def left_out_of(table: Table) -> list[str]:
    lines = []
    if columns := table["columnCount"] - sum("isIndex" not in c for c in table["columns"]):
        lines.append(f"… {counted(columns, 'more column')} left out")
    if table["rows"] and table["rowCount"] != len(table["rows"]):
        total = f" of {table['rowCount']:,}" if table.get("bare") and table["rowCount"] else ""
        lines.append(f"… showing the first {counted(len(table['rows']), 'row')}{total}")
    return lines
