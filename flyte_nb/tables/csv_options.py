"""The options of DuckDB's CSV reader: ours, and those that a user may add."""

from collections.abc import Mapping
from typing import Any

from flyte_nb.errors import unknown_name

Options = dict[str, Any]

_DEFAULTS: Options = {
    "header": True,
    "sample_size": -1,
    # Left to guess, the reader drops rows that start with # and strips 'apostrophes'.
    "comment": "",
    "quote": '"',
    "escape": '"',
    # It would also take F or "no" for false, pick an order for 01/02, and drop nanoseconds.
    "auto_type_candidates": ["BIGINT", "HUGEINT", "DOUBLE", "VARCHAR"],
}
_SDK_DIALECT = {"delim": ",", "skip": 0}
_TYPES_BY_OPTION = {"dateformat": "DATE", "timestampformat": "TIMESTAMP"}
_SYNONYMS = {
    "decimal": "decimal_separator",
    "skiprows": "skip",
    "skip_rows": "skip",
    "sep": "delim",
    "delimiter": "delim",
}
_CHOSEN_TYPES = {"types", "dtypes", "column_types", "columns", "all_varchar"}
_KNOWN = {
    *_DEFAULTS,
    *_TYPES_BY_OPTION,
    *_SYNONYMS.values(),
    *_CHOSEN_TYPES,
    *("encoding", "thousands", "nullstr", "names", "new_line", "compression", "max_line_size"),
    *("ignore_errors", "null_padding", "strict_mode", "normalize_names"),
}


def checked(read_options: Mapping[str, Any]) -> Options:
    """A user's options, under DuckDB's names."""
    given = {_SYNONYMS.get(key, key): value for key, value in read_options.items()}
    if unknown := next((key for key in given if key not in _KNOWN), None):
        raise unknown_name("read option", unknown, [*_KNOWN, *_SYNONYMS])
    return given


def with_defaults(given: Options, *, from_sdk: bool) -> Options:
    dated = [kind for option, kind in _TYPES_BY_OPTION.items() if option in given]
    candidates = {"auto_type_candidates": _DEFAULTS["auto_type_candidates"] + dated}
    options = _DEFAULTS | candidates | (_SDK_DIALECT if from_sdk else {}) | given
    return options | {"encoding": "utf-8"}  # which `csv_files` has seen to


def chooses_types(given: Options) -> bool:
    return bool(given.keys() & _CHOSEN_TYPES)
