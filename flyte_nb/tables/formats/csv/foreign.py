"""Other people's CSV."""

import functools
import os
import re
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.errors import InvalidArgumentError, UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.csv import dialects, options
from flyte_nb.tables.formats.csv.dialects import DELIMITERS, QUOTED_CELL, Dialect, DoubtError
from flyte_nb.tables.formats.inferred import Texts, local_texts
from flyte_nb.tables.formats.text import TextFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import Rows

_NUMBER_WITH_COMMAS = r"^\s*[-+]?\d[\d.,\x{a0}\x{202f}]*([eE][-+]?\d+)?\s*$"


def read_foreign(
    kind: TextFormat, files: Files, read_options: Options, from_sdk: bool, glance: bool
) -> Rows:
    given = options.checked(read_options)
    try:
        with local_texts(kind, files.data, given, glance=glance) as texts:
            return _read(files, texts, (options.SDK_DIALECT if from_sdk else {}) | given, from_sdk)
    except duckdb.BinderException as error:
        raise InvalidArgumentError(f"read_options: {str(error).splitlines()[0]}") from None
    except (UnicodeError, duckdb.Error) as error:
        doubt = dialects.about_failure(error, given.get("encoding", "UTF-8"))
    except DoubtError as error:
        doubt = error
    choices = " or ".join(f"read_options={given | remedy}" for remedy in doubt.remedies)
    advice = f"; give fnb.DataFrame {choices}" if choices else ""
    raise UnreadableDataError(f"cannot read {uris.redacted(files.uri)}: {doubt}{advice}")


def _read(files: Files, texts: Texts, given: Options, from_sdk: bool) -> Rows:
    starts = [_first_lines(path, int(given.get("skip", 0)) + 200) for path in texts.paths]
    dialect = dialects.find_dialect("".join(starts[0]), given)
    # As in ``name, city``, whose author did not mean the space to be part of any cell.
    is_spaced = "delim" not in given and {name[:1] for name in dialect.header[1:]} == {" "}
    chosen = options.for_reader(given, dialect, is_spaced=is_spaced)
    if options.uses_header(given):
        lines = ("".join(start[dialect.skip :][:1]).split(dialect.delimiter) for start in starts)
        headers = [frozenset(name.strip(' "\r\n') for name in line) for line in lines]
        files.check_related(headers, may_diverge=False)  # as first rows without a header do
        chosen["union_by_name"] = len(set(headers)) > 1  # or late columns would be left out
    try:
        table = texts.query("read_csv", chosen)
    except duckdb.Error:
        copies = (os.path.join(texts.folder, f"{number}.tidy") for number in range(len(starts)))
        texts.paths = [_tidied(*pair, dialect) for pair in zip(texts.paths, copies, strict=True)]
        table = texts.query("read_csv", chosen)
    for position, field in enumerate(table.schema):
        if field.type == pa.string():
            column = _trimmed(table[position]) if is_spaced else table[position]
            if not given.keys() & options.CHOSEN_TYPES:
                column = _settled(field.name, column, from_sdk=from_sdk)
            table = table.set_column(position, field.name, column)
    table, doubts = (table, []) if from_sdk else _unpadded(table, dialect, given)
    described = [
        f"{DELIMITERS.get(dialect.delimiter, 'otherwise')}-separated ({dialect.delimiter!r})",
        given.get("encoding", "UTF-8"),
        f"decimal mark {given.get('decimal_separator', '.')!r}",
        *[f"header on line {dialect.skip + 1}"] * bool(dialect.skip),
        *["spaces around cells dropped"] * is_spaced,
    ]
    return Rows(table, {}, [f"Dialect: {', '.join(described)}."], doubts, texts.is_whole)


def _first_lines(path: str, count: int) -> list[str]:
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return stream.readlines(2**18)[:count]


def _tidied(path: str, copy: str, dialect: Dialect) -> str:
    """A copy without the mixed line endings and the lines of spaces that DuckDB refuses."""
    spaces = " \t".replace(dialect.delimiter, "")
    untidy = rf"({QUOTED_CELL})|\r\n?|(?<![^\r\n])[{spaces}]+(?![^\r\n])".encode()
    text = re.sub(untidy, lambda m: m[1] or b"\n" * (m[0][:1] == b"\r"), Path(path).read_bytes())
    Path(copy).write_bytes(text)
    return copy


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim(column, " ")
    return pc.if_else(pc.equal(column, ""), None, column)


def _settled(name: str, column: pa.ChunkedArray, *, from_sdk: bool) -> pa.ChunkedArray:
    def all_match(pattern: str) -> bool:
        some_then_all = (column[:100], column)
        found = (pc.all(pc.match_substring_regex(c, pattern), min_count=0) for c in some_then_all)
        return column.null_count < len(column) and all(answer.as_py() for answer in found)

    if all_match("(?i)^(true|false)$"):
        return column.cast(pa.bool_())
    is_numeric = not from_sdk and all_match(_NUMBER_WITH_COMMAS)
    if is_numeric and (examples := column.filter(pc.match_substring(column, ","))):
        raise dialects.about_commas(name, examples[0].as_py())
    return column


def _unpadded(table: pa.Table, dialect: Dialect, given: Options) -> tuple[pa.Table, list[str]]:
    """Spreadsheets save empty columns and rows, and end a file in those. Tools save nulls so."""
    if options.uses_header(given):
        nameless = {i for i, name in enumerate(dialect.header) if i and not name.strip()}
        is_padding = [i in nameless and c.null_count == len(c) for i, c in enumerate(table.columns)]
        table = table.select([i for i, padding in enumerate(is_padding) if not padding])
    if not all(column.null_count for column in table.columns):
        return table, []
    is_empty = functools.reduce(pc.and_, (column.is_null() for column in table.columns))
    count, skips = pc.sum(is_empty).as_py(), given.get("skip_empty_rows", is_empty[-1].as_py())
    doubt = (
        f"{count:,} empty {'row is' if count == 1 else 'rows are'} "
        f"{'left out' if skips else 'read as nulls'}; "
        "read_options={'skip_empty_rows': True} or False settles it."
    )
    doubts = [doubt] if count and "skip_empty_rows" not in given else []
    return table.filter(pc.invert(is_empty)) if skips else table, doubts
