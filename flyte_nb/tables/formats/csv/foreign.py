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
from flyte_nb.tables.formats.csv.dialects import DELIMITERS, QUOTED_CELL, Dialect, DialectError
from flyte_nb.tables.formats.inferred import Texts, local_texts
from flyte_nb.tables.formats.text import TextFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import LoadedRows, loaded
from flyte_nb.work.threads import concurrently

_NUMBER_WITH_COMMAS = r"[-+]?\d[\d.,\x{a0}\x{202f}]*(?:[eE][-+]?\d+)?"


def read_foreign(
    kind: TextFormat, files: Files, read_options: Options, from_sdk: bool, glance: bool
) -> LoadedRows:
    given = options.checked(read_options)
    try:
        with local_texts(kind, files.data, given, glance=glance) as texts:
            return _read(files, texts, (options.SDK_DIALECT if from_sdk else {}) | given, from_sdk)
    except duckdb.BinderException as error:
        raise InvalidArgumentError(f"read_options: {str(error).splitlines()[0]}") from None
    except (UnicodeError, duckdb.Error) as error:
        problem = dialects.about_failure(error, given.get("encoding", "UTF-8"))
    except DialectError as error:
        problem = error
    choices = " or ".join(f"read_options={given | remedy}" for remedy in problem.remedies)
    advice = f"; give fnb.DataFrame {choices}" if choices else ""
    raise UnreadableDataError(f"cannot read {uris.redacted(files.uri)}: {problem}{advice}")


def _read(files: Files, texts: Texts, given: Options, from_sdk: bool) -> LoadedRows:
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
    if is_spaced:
        table = pa.table(list(map(_trimmed, table.columns)), table.column_names)
    table, warnings = (table, []) if from_sdk else _unpadded(table, dialect, given)
    from_folders = {name.lower() for name in texts.partitions if name not in dialect.header}
    settled = options.typed_columns(given, table.column_names) | from_folders
    table = _typed(table, settled, given, from_sdk=from_sdk)
    described = [
        f"{DELIMITERS.get(dialect.delimiter, 'otherwise')}-separated ({dialect.delimiter!r})",
        given.get("encoding", "UTF-8"),
        f"decimal mark {given.get('decimal_separator', '.')!r}",
        *([f"header on line {dialect.skip + 1}"] if dialect.skip else []),
        *(["spaces around cells dropped"] if is_spaced else []),
    ]
    return LoadedRows(table, {}, [f"Dialect: {', '.join(described)}."], warnings, texts.is_whole)


def _first_lines(path: str, count: int) -> list[str]:
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return stream.readlines(2**18)[:count]


def _tidied(path: str, copy: str, dialect: Dialect) -> str:
    """A copy without the mixed line endings and the lines of spaces that DuckDB refuses."""
    spaces = " \t".replace(dialect.delimiter, "")
    untidy = rf"({QUOTED_CELL})|\r\n?|(?<![^\r\n])[{spaces}]+(?![^\r\n])".encode()
    text = re.sub(
        untidy, lambda m: m[1] or (b"\n" if m[0][:1] == b"\r" else b""), Path(path).read_bytes()
    )
    Path(copy).write_bytes(text)
    return copy


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return column
    column = pc.utf8_trim(column, " ")
    return pc.if_else(pc.equal(column, ""), None, column)


def _typed(table: pa.Table, settled: set[str], given: Options, *, from_sdk: bool) -> pa.Table:
    notation = options.notation(given)
    asks_about_commas = not (from_sdk or given.keys() & options.CHOSEN_TYPES)

    def typed_field(position: int) -> pa.Field:
        field, column = table.field(position), table[position]
        if field.type != pa.string() or field.name.lower() in settled:
            return field
        kind = notation.type_of(column)
        is_doubtful = asks_about_commas and kind == pa.string()
        is_numeric = is_doubtful and notation.all_match(column, _NUMBER_WITH_COMMAS)
        if is_numeric and (examples := column.filter(pc.match_substring(column, ","))):
            raise dialects.about_commas(field.name, examples[0].as_py())
        return field.with_type(kind)

    def parsed(batch: pa.RecordBatch) -> pa.RecordBatch:
        pairs = zip(batch.columns, schema.types, strict=True)
        columns = [c if c.type == kind else notation.parse(c, kind) for c, kind in pairs]
        return pa.record_batch(columns, schema=schema)

    schema = pa.schema(concurrently(typed_field, range(table.num_columns)))
    return loaded(schema, map(parsed, table.to_batches()))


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
    problem = (
        f"{count:,} empty {'row is' if count == 1 else 'rows are'} "
        f"{'left out' if skips else 'read as nulls'}; "
        "read_options={'skip_empty_rows': True} or False settles it."
    )
    warnings = [problem] if count and "skip_empty_rows" not in given else []
    return table.filter(pc.invert(is_empty)) if skips else table, warnings
