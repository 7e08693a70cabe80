"""Other people's JSON lines."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.errors import UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.tables import arrow_types, duck
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.inferred import LONG_INTEGER, Notation, Texts, local_texts
from flyte_nb.tables.formats.text import TextFormat
from flyte_nb.tables.layout import Files
from flyte_nb.tables.parts import LoadedRows

_READER = {"format": "newline_delimited", "maximum_object_size": 2**26}
_GUESSING = {
    "records": False,  # as columns, one of two keys that differ only in case would be lost
    "sample_size": -1,
    "maximum_sample_files": -1,
    # Objects become a map only where their keys are so rare that a field for each would be a waste.
    "map_inference_threshold": 2**31,
    "field_appearance_threshold": 0.01,
}
_NARROW = {LONG_INTEGER: pa.int64()}
# DuckDB takes text for these types, which rounds it and drops its zone. The rest is a field's name.
_GUESSED = re.compile(r'("[^"]*")|\b(?:DATE|UUID|TIME\w*(?: WITH TIME ZONE)?)(?=[,)\[]|$)')
_DOUBLE = re.compile(r'("[^"]*")|\bDOUBLE(?=[,)\[]|$)')
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')
_EMPTY_KEY = re.compile(rb'(?<=[{,])\s*""(?=\s*:)')
_EMPTY_KEY_ALIAS = "flyte_nb.empty_key"


def read_foreign(kind: TextFormat, files: Files, options: Options, glance: bool) -> LoadedRows:
    reader = {**_READER, "ignore_errors": bool(options.get("ignore_errors"))}
    try:
        with local_texts(kind, files.data, options, glance=glance) as texts:
            return _read(texts, reader)
    except (duck.Error, UnicodeError) as error:
        raise _refusal(files, options, error) from None


def _read(texts: Texts, reader: Options) -> LoadedRows:
    row = _row_type(texts, reader)
    if row.id == "map":  # as it also is if one key is empty
        aliased = _with_empty_key_aliased(texts)
        if (record := _row_type(aliased, reader)).id == "struct":
            texts, row = aliased, record
    is_record = row.id == "struct"
    guessed = row.children if is_record else [("json", row)]
    types = {name: _GUESSED.sub(lambda m: m[1] or "VARCHAR", str(t)) for name, t in guessed}
    reader = {**reader, "records": is_record}
    table = texts.query("read_json", reader | {"columns": types})
    if not (is_record or len(table)):
        return LoadedRows(pa.table({}))
    columns = dict(zip(table.column_names, table.columns, strict=True))
    mixed = [name for name, kind in types.items() if kind == "JSON"]
    if large := [name for name in types if _may_be_rounded(columns[name])]:
        as_text = {n: _DOUBLE.sub(lambda m: m[1] or "JSON", types[n]) for n in large}
        spelled = texts.query("read_json", reader | {"columns": as_text})
        columns |= {name: _exact(spelled[name], columns[name].type) for name in large}
        mixed += [name for name in large if columns[name].type == spelled[name].type]
    names = ["" if name == _EMPTY_KEY_ALIAS else name for name in columns]
    note = f"Values of several kinds are JSON text in {', '.join(map(repr, mixed[:9]))}."
    table = pa.table(list(map(_narrowed, columns.values())), names)
    return LoadedRows(table, notes=[note] if mixed else [], is_whole=texts.is_whole)


def _row_type(texts: Texts, reader: Options) -> duck.Type:
    with texts.asking("FROM read_json", {**reader, **_GUESSING}) as found:
        row: duck.Type = found.types[0]
    return row


def _with_empty_key_aliased(texts: Texts) -> Texts:
    """Copies in which each row's own empty key has a name. Nested ones make their object a map."""

    def alias(key: re.Match[bytes]) -> bytes:
        before = _STRING.sub(b"", key.string[: key.start()])
        is_nested = before.count(b"{") - before.count(b"}") > 1
        return key[0] if is_nested else f'"{_EMPTY_KEY_ALIAS}"'.encode()

    copies = [os.path.join(texts.folder, f"{n}.aliased") for n in range(len(texts.paths))]
    for path, copy in zip(texts.paths, copies, strict=True):
        with open(path, "rb") as lines, open(copy, "wb") as out:
            out.writelines(_EMPTY_KEY.sub(alias, line) for line in lines)
    return replace(texts, paths=copies)


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    """DuckDB makes floats of integers beyond 64 bits, and of any that stand beside a float."""
    leaves = (leaf for chunk in column.chunks for leaf in arrow_types.leaves(chunk))
    floats = (leaf for leaf in leaves if leaf.type == pa.float64())
    return any(pc.any(pc.greater_equal(pc.abs(leaf), 2.0**53)).as_py() for leaf in floats)


def _exact(spelled: pa.ChunkedArray, guessed: pa.DataType) -> pa.ChunkedArray:
    """A column that has text in the place of `guessed`'s floats, in types that round nothing."""
    leaves = zip(*map(arrow_types.leaves, spelled.chunks), strict=True)

    def exact_type(kind: pa.DataType) -> pa.DataType:
        chunks: Sequence[pa.Array] = next(leaves)
        return Notation().type_of(pa.chunked_array(chunks)) if kind == pa.float64() else kind

    return spelled.cast(arrow_types.with_leaves(guessed, exact_type))


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """DuckDB gives integers of both signs 128 bits, which pandas would hold as decimals."""
    with contextlib.suppress(pa.ArrowInvalid):
        return column.cast(arrow_types.with_leaves(column.type, lambda t: _NARROW.get(t, t)))
    return column


def _refusal(files: Files, options: Options, error: Exception) -> UnreadableDataError:
    cause = re.sub(r' in file ".*?",?|,? [Tt]ry .*', "", str(error).partition("\n")[0])[:300]
    if isinstance(error, UnicodeError) or "UTF-" in cause:
        encoding = options.get("encoding", "UTF-8")
        cause = f"it is not {encoding}; give fnb.DataFrame read_options={{'encoding': ...}}"
    elif twin := re.search(r'Duplicate name (".*") in struct', cause):
        cause = f"the key {twin[1]} differs from another only in case; rename one of them"
    cause = re.sub(r"at byte \d+ in line", "in or just before line", cause)  # it may count one on
    return UnreadableDataError(f"cannot read {uris.redacted(files.uri)} as JSON lines: {cause}")
