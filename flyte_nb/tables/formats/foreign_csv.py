"""Other people's CSV: its dialect, the reader's options, and which of them settle an ambiguity."""

import functools
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import InvalidArgumentError, UnreadableDataError, unknown_name
from flyte_nb.storage import uris
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.inferred import MISSING, Notation, Texts, local_texts
from flyte_nb.tables.formats.text import TextFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import LoadedRows, loaded

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
QUOTED_CELL = r'(?<![^,;\t|\r\n ])(?:"[^"]*")+'

_DEFAULTS: dict[str, Any] = {
    "header": True,
    "sample_size": 2048,
    "files_to_sniff": -1,
    # Left to guess, the reader drops rows that start with # and strips 'apostrophes'.
    "comment": "",
    "quote": '"',
    "escape": '"',
    "auto_type_candidates": ["VARCHAR"],  # `_typed` finds the types
}
SDK_DIALECT = {"delim": ",", "skip": 0}
_TYPES_BY_OPTION = {"dateformat": "DATE", "timestampformat": "TIMESTAMP"}
_SYNONYMS = {
    "decimal": "decimal_separator",
    "skiprows": "skip",
    "skip_rows": "skip",
    "sep": "delim",
    "delimiter": "delim",
}
CHOSEN_TYPES = {"types", "dtypes", "column_types", "columns", "all_varchar"}
_OURS = {"encoding", "skip_empty_rows"}
_KNOWN = {
    *_DEFAULTS,
    *_TYPES_BY_OPTION,
    *_SYNONYMS.values(),
    *CHOSEN_TYPES,
    *_OURS,
    *("thousands", "nullstr", "names", "new_line", "compression", "max_line_size"),
    *("ignore_errors", "null_padding", "strict_mode", "normalize_names"),
}

_NUMBER_WITH_COMMAS = r"[-+]?\d[\d.,\x{a0}\x{202f}]*(?:[eE][-+]?\d+)?"


class DialectError(Exception):
    def __init__(self, cause: str, *remedies: dict[str, Any]) -> None:
        super().__init__(cause)
        self.remedies = remedies


class Dialect(NamedTuple):
    delimiter: str
    skip: int  # lines above the header
    header: list[str]  # with a stand-in for each quoted cell


def _find_dialect(start: str, given: Options) -> Dialect:
    """The delimiter that splits the most lines alike, and the first line that it splits so."""
    text = re.sub(QUOTED_CELL, lambda cell: "" if cell[0] == '""' else "x", start)
    numbered = list(enumerate(re.split(r"\r\n?|\n", text)))[int(given.get("skip", 0)) :]
    lines = {number: line for number, line in numbered if line.strip(" ")}
    if not lines:
        raise DialectError("it is empty")
    marks = [str(given["delim"]).replace("\\t", "\t")] if "delim" in given else [*DELIMITERS]
    mark, even = max(((m, _split_alike(lines, m)) for m in marks), key=lambda found: found[1][1])
    top, (header, (alike, *_)) = next(iter(lines)), even
    is_lone = not alike or (
        header > top and alike * 2 <= len(lines) and header + alike <= max(lines)
    )
    if is_lone:
        mark = next((m for m in marks if m not in text), given.get("delim", "\x1f"))
    if is_lone or "skip" in given or not given.get("header", True):
        return Dialect(mark, int(given.get("skip", top)), lines[top].split(mark))
    _check_header(lines, mark, header)
    return Dialect(mark, header, lines[header].split(mark))


def _split_alike(lines: dict[int, str], mark: str) -> tuple[int, tuple[int, int, int]]:
    """The first of the lines with the commonest number of marks, and how good a sign they are."""
    counts = Counter(line.count(mark) for line in lines.values() if mark in line)
    marks, alike = counts.most_common(1)[0] if counts else (0, 0)
    first = next(number for number, line in lines.items() if line.count(mark) == marks)
    return first, (alike, -first, marks)


def _check_header(lines: dict[int, str], mark: str, header: int) -> None:
    filled = {n: sum(bool(cell.strip()) for cell in line.split(mark)) for n, line in lines.items()}
    most = max(filled.values())
    likely = next((number for number, cells in filled.items() if cells * 2 > most), header)
    first, *_, last = map(str.strip, lines[header].split(mark))
    if likely > header and (first or not last):  # pandas gives its index no name
        raise DialectError("the first row looks like a title, not a header", {"skip": likely})
    if likely < header:
        raise DialectError(
            f"line {likely + 1} may be the header, but later rows have another number of "
            "fields. Mend the file, or say how many lines stand above the header",
            {"skip": header},
        )
    above = sum(number < header for number in lines)
    below = [line for number, line in lines.items() if number > header]
    # Only a blank line above it, or figures below, show a line to be the header.
    stands_out = header - 1 not in lines or re.search(r"\d", "".join(below))
    if above and (
        above > len(below) or lines[header].replace(mark, "").isdecimal() or not stands_out
    ):
        raise DialectError(
            f"what stands above line {header + 1} may be a title, or the rows of a lone column",
            {"skip": header},
            {"skip": 0, "delim": "\t"},
        )


def _about_commas(column: str, example: str) -> DialectError:
    """For a column of digits and commas."""
    decimal, grouped = {"decimal_separator": ","}, {"thousands": ","}
    numbers = [decimal, grouped]
    if not example.isascii():  # grouped with no-break spaces, which the reader cannot skip
        numbers = []
    elif "." in example.partition(",")[0]:
        numbers = [decimal | {"thousands": "."}]
    elif "." in example or example.count(",") > 1:
        numbers = [grouped]
    return DialectError(
        f"column {column!r} holds {example!r}, where the comma may be a decimal mark, "
        "a thousands separator or text",
        *numbers,
        {"types": {column: "VARCHAR"}},
    )


def _about_failure(error: Exception, encoding: str) -> DialectError:
    """For a file that the reader gave up on."""
    cause = re.split(r"\n  file =|\nThe search space|\nOriginal Line", str(error))[0]
    if isinstance(error, UnicodeError) or "Invalid unicode" in str(error):
        others = [{"encoding": name} for name in ("cp1252", "utf-16") if name != encoding]
        return DialectError(f"it is not {encoding}", *others)
    if "sniffing" in cause or "Expected Number of Columns" in str(error):
        return DialectError(
            "its rows or quotes are uneven, as with a footer or a file cut short. "
            "Mend the file, leave such rows out, or say how it writes quotes",
            {"ignore_errors": True},
            {"escape": "\\"},
            {"quote": ""},
        )
    return DialectError(" ".join(str(error).splitlines()[:3])[:300])


def _checked_options(read_options: Options) -> dict[str, Any]:
    """A user's options, under DuckDB's names."""
    given = {_SYNONYMS.get(key, key): value for key, value in read_options.items()}
    if unknown := next((key for key in given if key not in _KNOWN), None):
        raise unknown_name("read option", unknown, [*_KNOWN, *_SYNONYMS])
    return given


def _reader_options(given: Options, dialect: Dialect, *, is_spaced: bool) -> dict[str, Any]:
    dated = [kind for option, kind in _TYPES_BY_OPTION.items() if option in given]
    return {
        **_DEFAULTS,
        "auto_type_candidates": _DEFAULTS["auto_type_candidates"] + dated,
        # To guess a type it must see every row, which reads the file twice.
        **({"sample_size": -1} if dated or "auto_type_candidates" in given else {}),
        "delim": dialect.delimiter,
        "skip": dialect.skip,
        **({"nullstr": ["", " "]} if is_spaced else {}),
        **{option: value for option, value in given.items() if option not in _OURS},
    }


def _notation_of(given: Options) -> Notation:
    """A user's own word for missing values is the only one."""
    marks = given.get("decimal_separator", "."), given.get("thousands", "")
    return Notation(*marks, missing=() if "nullstr" in given else MISSING)


def _typed_columns(given: Options, names: Sequence[str]) -> set[str]:
    """Those whose type the user has chosen, in lower case."""
    if given.get("all_varchar") or given.keys() & {"columns", "auto_type_candidates"}:
        return set(map(str.lower, names))
    chosen = given.get("types") or given.get("dtypes") or given.get("column_types") or ()
    return set(map(str.lower, chosen if isinstance(chosen, Mapping) else names[: len(chosen)]))


def _uses_header(given: Options) -> bool:
    return bool(given.get("header", True)) and not given.keys() & {"names", "columns"}


def read_foreign(
    kind: TextFormat, files: Files, read_options: Options, from_sdk: bool, glance: bool
) -> LoadedRows:
    given = _checked_options(read_options)
    try:
        with local_texts(kind, files.data, given, glance=glance) as texts:
            return _read(files, texts, (SDK_DIALECT if from_sdk else {}) | given, from_sdk)
    except duckdb.BinderException as error:
        raise InvalidArgumentError(f"read_options: {str(error).splitlines()[0]}") from None
    except (UnicodeError, duckdb.Error) as error:
        problem = _about_failure(error, given.get("encoding", "UTF-8"))
    except DialectError as error:
        problem = error
    choices = " or ".join(f"read_options={given | remedy}" for remedy in problem.remedies)
    advice = f"; give fnb.DataFrame {choices}" if choices else ""
    raise UnreadableDataError(f"cannot read {uris.redacted(files.uri)}: {problem}{advice}")


def _read(files: Files, texts: Texts, given: Options, from_sdk: bool) -> LoadedRows:
    starts = [_first_lines(path, int(given.get("skip", 0)) + 200) for path in texts.paths]
    dialect = _find_dialect("".join(starts[0]), given)
    # As in ``name, city``, whose author did not mean the space to be part of any cell.
    is_spaced = "delim" not in given and {name[:1] for name in dialect.header[1:]} == {" "}
    chosen = _reader_options(given, dialect, is_spaced=is_spaced)
    if _uses_header(given):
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
    settled = _typed_columns(given, table.column_names) | from_folders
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
    notation = _notation_of(given)
    asks_about_commas = not (from_sdk or given.keys() & CHOSEN_TYPES)

    def typed_field(position: int) -> pa.Field:
        field, column = table.field(position), table[position]
        if field.type != pa.string() or field.name.lower() in settled:
            return field
        kind = notation.type_of(column)
        is_doubtful = asks_about_commas and kind == pa.string()
        is_numeric = is_doubtful and notation.all_match(column, _NUMBER_WITH_COMMAS)
        if is_numeric and (examples := column.filter(pc.match_substring(column, ","))):
            raise _about_commas(field.name, examples[0].as_py())
        return field.with_type(kind)

    def parsed(batch: pa.RecordBatch) -> pa.RecordBatch:
        pairs = zip(batch.columns, schema.types, strict=True)
        columns = [c if c.type == kind else notation.parse(c, kind) for c, kind in pairs]
        return pa.record_batch(columns, schema=schema)

    schema = pa.schema(concurrently(typed_field, range(table.num_columns)))
    return loaded(schema, map(parsed, table.to_batches()))


def _unpadded(table: pa.Table, dialect: Dialect, given: Options) -> tuple[pa.Table, list[str]]:
    """Spreadsheets save empty columns and rows, and end a file in those. Tools save nulls so."""
    if _uses_header(given):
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
