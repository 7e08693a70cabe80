"""Other people's CSV. DuckDB reads it; this module refuses the readings that cannot be right."""

import csv
import os
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError, UnreadableDataError, unknown_name
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import duck
from flyte_nb.tables.csv_own import first_rows
from flyte_nb.tables.duck import quoted
from flyte_nb.tables.stored import Facts, Piece, StoredTable

_GLANCE_BYTES = 2**20
_DEFAULTS: dict[str, Any] = {
    "header": True,
    "sample_size": -1,
    # Left to guess, the reader drops rows that start with # and strips 'apostrophes'.
    "comment": "",
    "quote": '"',
    "escape": '"',
    # It would also take F or "no" for false, pick an order for 01/02, and drop nanoseconds.
    "auto_type_candidates": ["BIGINT", "HUGEINT", "DOUBLE", "VARCHAR"],
}
_TYPES_BY_OPTION = {"dateformat": "DATE", "timestampformat": "TIMESTAMP"}
_SYNONYMS = {
    "decimal": "decimal_separator",
    "skiprows": "skip",
    "skip_rows": "skip",
    "sep": "delim",
    "delimiter": "delim",
}
_CHOSEN_TYPES = {"types", "dtypes", "column_types", "columns", "all_varchar"}
_OPTIONS = {
    *_DEFAULTS,
    *_TYPES_BY_OPTION,
    *_SYNONYMS.values(),
    *_CHOSEN_TYPES,
    *("encoding", "thousands", "nullstr", "names", "new_line", "compression", "max_line_size"),
    *("ignore_errors", "null_padding", "strict_mode", "normalize_names"),
}
_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
_UNNAMED = re.compile(r"column\d+")
_NUMBER_WITH_COMMAS = r"\s*[-+]?\d[\d.,\x{a0}\x{202f}]*([eE][-+]?\d+)?\s*"


class ForeignCsv(StoredTable):
    format = "csv"

    def __init__(
        self,
        uri: str,
        members: list[Entry],
        read_options: dict[str, Any],
        *,
        from_sdk: bool,
        glance: bool,
    ) -> None:
        super().__init__(uri, members)
        self._given = {_SYNONYMS.get(key, key): value for key, value in read_options.items()}
        if unknown := next((key for key in self._given if key not in _OPTIONS), None):
            raise unknown_name("read option", unknown, [*_OPTIONS, *_SYNONYMS])
        self._from_sdk = from_sdk
        self._is_partial = glance and sum(member.size for member in members) > _GLANCE_BYTES
        self._lock = threading.Lock()
        paths = [_beginning(members[0])] if self._is_partial else list(map(_local_copy, members))
        self._connection = duck.connect(paths)
        try:
            self._load(paths)
        except duckdb.BinderException as error:
            raise InvalidArgumentError(f"read_options: {_first_lines(error)}") from None
        except duckdb.Error as error:
            raise self._explained(error) from None

    def _load(self, paths: list[str]) -> None:
        options = {**_DEFAULTS, **({"delim": ",", "skip": 0} if self._from_sdk else {})}
        dated = [kind for option, kind in _TYPES_BY_OPTION.items() if option in self._given]
        options["auto_type_candidates"] = options["auto_type_candidates"] + dated
        options |= self._given
        # Left to guess, the reader also makes columns of the folders above the dataset.
        options["hive_partitioning"] = any("=" in os.path.dirname(m.name) for m in self.members)
        arguments = "".join(f", {quoted(option)} = ?" for option in options)
        run = self._connection.execute
        run(f"CREATE TABLE t AS FROM read_csv(?{arguments})", [paths, *options.values()])
        self._delimiter, self._skipped = run(
            f"SELECT Delimiter, SkipRows FROM sniff_csv(?{arguments})",
            [paths[0], *options.values()],
        ).fetchall()[0]
        if not self._from_sdk:
            self._check_shape(paths[0])
            self._drop_padding()
        if not self._given.keys() & _CHOSEN_TYPES:
            self._settle_text_columns()
        self._schema = self._connection.sql("FROM t LIMIT 0").to_arrow_table().schema

    def _types(self) -> dict[str, str]:
        return {row[0]: row[1] for row in self._connection.execute("DESCRIBE t").fetchall()}

    def _check_shape(self, path: str) -> None:
        names = list(self._types())
        with open(path, encoding="latin-1", newline="") as stream:  # only separators matter here
            lines = stream.readlines(64 * 1024)[:100]
        if len(names) == 1 and "delim" not in self._given:
            self._check_lone_column(names[0], lines)
        if "skip" in self._given or not self._given.get("header", True):
            return
        widths = [sum(map(bool, row)) for row in csv.reader(lines, delimiter=self._delimiter[0])]
        header = next((i for i, width in enumerate(widths) if width * 2 > max(widths)), 0)
        if header > self._skipped and any(map(_UNNAMED.fullmatch, names[1:])):
            raise self._refusal("the first row looks like a title, not a header", {"skip": header})
        if header < self._skipped:
            raise self._refusal(
                f"line {header + 1} may be the header, but later rows have another number of "
                "fields. Mend the file, or say how many lines stand above the header",
                {"skip": self._skipped},
            )
        above = sum(map(bool, widths[: self._skipped]))
        if above > self.row_count() or (above and all(map(str.isdecimal, names))):
            raise self._refusal(
                f"the first {self._skipped} line(s) may be a title, or the rows of a lone column",
                {"skip": self._skipped},
                {"skip": 0, "delim": "\t"},
            )

    def _check_lone_column(self, name: str, lines: list[str]) -> None:
        """Given uneven rows, the reader takes each whole line for one cell."""
        for mark in sorted(_DELIMITERS, key=name.count, reverse=True):
            widths = [len(row) for row in csv.reader(lines, delimiter=mark)]
            split = [line for line, width in enumerate(widths) if width > 1]
            if split and (split[0] == 0 or len(split) * 2 > len(widths)):
                raise self._refusal(
                    "its rows have different numbers of fields, as with a line of spaces, a "
                    "footer or a file cut short. Mend the file, or leave such rows out",
                    {"delim": mark, "skip": split[0], "ignore_errors": True},
                )

    def _drop_padding(self) -> None:
        """Spreadsheets save their empty rows and columns as bare separators."""
        run, names = self._connection.execute, list(self._types())
        is_blank = [f"coalesce(trim({quoted(name)}::VARCHAR), '') = ''" for name in names]
        run(f"DELETE FROM t WHERE {' AND '.join(is_blank)}")
        for name in filter(_UNNAMED.fullmatch, names[1:]):
            if not run(f"SELECT count({quoted(name)}) FROM t").fetchall()[0][0]:
                run(f"ALTER TABLE t DROP COLUMN {quoted(name)}")

    def _settle_text_columns(self) -> None:
        run = self._connection.execute
        for name in (name for name, kind in self._types().items() if kind == "VARCHAR"):
            cell = quoted(name)
            is_bool, is_numeric, example = run(
                f"SELECT bool_and(lower({cell}) IN ('true', 'false')), "
                f"bool_and(regexp_full_match({cell}, ?)), "
                f"first({cell}) FILTER (contains({cell}, ',')) FROM t",
                [_NUMBER_WITH_COMMAS],
            ).fetchall()[0]
            if is_bool:
                run(f"ALTER TABLE t ALTER {cell} TYPE BOOLEAN")
            elif is_numeric and example and not self._from_sdk:
                raise self._refusal(
                    f"column {name!r} holds {example!r}, where the comma may be a decimal mark, "
                    "a thousands separator or text",
                    *_number_options(example),
                    {"types": {name: "VARCHAR"}},
                )

    def _explained(self, error: duckdb.Error) -> UnreadableDataError:
        cause = re.split(r"\n  file =|\nThe search space", str(error))[0]
        if not sum(member.size for member in self.members):
            return UnreadableDataError(f"{uris.redacted(self.uri)} is empty")
        if re.search(r"unicode|utf-?8|encoding", cause, re.IGNORECASE):
            encodings = ({"encoding": "latin-1"}, {"encoding": "utf-16"})
            wrong = _first_lines(error) if "encoding" in self._given else "it is not UTF-8"
            return self._refusal(wrong, *encodings)
        if "sniffing" in cause:
            return self._refusal(
                "its rows, quotes or line endings are uneven, as when it was cut short",
                {"strict_mode": False},
            )
        return UnreadableDataError(f"cannot read {uris.redacted(self.uri)}: {_first_lines(error)}")

    def _refusal(self, cause: str, *remedies: dict[str, Any]) -> UnreadableDataError:
        options = " or ".join(f"read_options={self._given | remedy}" for remedy in remedies)
        return UnreadableDataError(
            f"cannot read {uris.redacted(self.uri)}: {cause}; pass {options}"
        )

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def row_count(self) -> int:
        return int(self._cursor().execute("SELECT count(*) FROM t").fetchall()[0][0])

    def facts(self, names: Sequence[str]) -> Facts:
        dialect = [
            f"{_DELIMITERS.get(self._delimiter, repr(self._delimiter))}-separated",
            f"delimiter {self._delimiter!r}",
            str(self._given.get("encoding", "UTF-8")),
            f"decimal mark {self._given.get('decimal_separator', '.')!r}",
            *([f"{self._skipped} line(s) skipped above the header"] if self._skipped else []),
        ]
        notes = [f"Dialect: {', '.join(dialect)}."]
        if self._is_partial:
            return Facts(notes=[*notes, "Partial facts: types are judged from the first 1 MiB."])
        return Facts(self.row_count(), notes=notes)

    def _cursor(self) -> duck.Connection:
        with self._lock:
            return self._connection.cursor()

    def _select(self, names: Sequence[str]) -> Any:
        return self._cursor().sql(f"SELECT {', '.join(map(quoted, names)) or 'NULL'} FROM t")

    def _whole(self, names: list[str]) -> list[Piece]:
        return [Piece(self._select(names).to_arrow_table().select(names), {})]

    def _stream(self, names: list[str], rows: int) -> Iterator[Piece]:
        relation, start = self._select(names), 0
        for batch in relation.to_arrow_reader(rows):
            yield Piece(pa.table(batch).select(names), {}, start)
            start += len(batch)


def _number_options(example: str) -> list[dict[str, Any]]:
    """The options under which a cell with a comma is a number."""
    if not example.isascii():  # grouped with no-break spaces, which the reader cannot skip
        return []
    if "." in example.partition(",")[0]:
        return [{"decimal_separator": ",", "thousands": "."}]
    if "." in example or example.count(",") > 1:
        return [{"thousands": ","}]
    return [{"decimal_separator": ","}, {"thousands": ","}]


def _local_copy(member: Entry) -> str:
    path = uris.absolute(member.uri)
    if uris.is_local(path) and "/" not in member.name and not duck.GLOB.search(path):
        return path
    *folders, name = duck.GLOB.sub("_", member.name).split("/")
    partitions = [folder for folder in folders if "=" in folder]
    copy = os.path.join(transfer.scratch_path("csv"), *partitions, name)
    transfer.copy_file(member.uri, copy)
    return copy


def _beginning(member: Entry) -> str:
    if member.name.lower().endswith(".gz"):
        raise UnreadableDataError("a large compressed CSV has no preview; explore it instead")
    path = transfer.scratch_path("beginning.csv")
    store.write_bytes(path, first_rows(member, _GLANCE_BYTES))
    return path


def _first_lines(error: Exception) -> str:
    return " ".join(str(error).splitlines()[:3])[:300]
