"""The options of DuckDB's CSV reader: ours, and those that a user may add."""

from collections.abc import Mapping, Sequence
from typing import Any

from flyte_nb.errors import unknown_name
from flyte_nb.tables.formats.base import Options
from flyte_nb.tables.formats.csv.dialects import Dialect
from flyte_nb.tables.formats.text_types import MISSING, Notation

_DEFAULTS: dict[str, Any] = {
    "header": True,
    "sample_size": -1,
    "files_to_sniff": -1,
    # Left to guess, the reader drops rows that start with # and strips 'apostrophes'.
    "comment": "",
    "quote": '"',
    "escape": '"',
    "auto_type_candidates": ["VARCHAR"],  # see `text_types`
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


def checked(read_options: Options) -> dict[str, Any]:
    """A user's options, under DuckDB's names."""
    given = {_SYNONYMS.get(key, key): value for key, value in read_options.items()}
    if unknown := next((key for key in given if key not in _KNOWN), None):
        raise unknown_name("read option", unknown, [*_KNOWN, *_SYNONYMS])
    return given


def for_reader(given: Options, dialect: Dialect, *, is_spaced: bool) -> dict[str, Any]:
    dated = [kind for option, kind in _TYPES_BY_OPTION.items() if option in given]
    return {
        **_DEFAULTS,
        "auto_type_candidates": _DEFAULTS["auto_type_candidates"] + dated,
        "delim": dialect.delimiter,
        "skip": dialect.skip,
        **({"nullstr": ["", " "]} if is_spaced else {}),
        **{option: value for option, value in given.items() if option not in _OURS},
    }


def notation(given: Options) -> Notation:
    """A user's own word for missing values is the only one."""
    marks = given.get("decimal_separator", "."), given.get("thousands", "")
    return Notation(*marks, missing=() if "nullstr" in given else MISSING)


def typed_columns(given: Options, names: Sequence[str]) -> set[str]:
    """Those whose type the user has chosen, in lower case."""
    if given.get("all_varchar") or given.keys() & {"columns", "auto_type_candidates"}:
        return set(map(str.lower, names))
    chosen = given.get("types") or given.get("dtypes") or given.get("column_types") or ()
    return set(map(str.lower, chosen if isinstance(chosen, Mapping) else names[: len(chosen)]))


def uses_header(given: Options) -> bool:
    return bool(given.get("header", True)) and not given.keys() & {"names", "columns"}
