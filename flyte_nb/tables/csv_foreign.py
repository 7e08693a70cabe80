"""Other people's CSV, which DuckDB reads into a table of its own."""

import csv
import gzip
import os
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from flyte_nb.errors import InvalidArgumentError, UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import csv_doubts, csv_files, csv_options, duck
from flyte_nb.tables.csv_doubts import DELIMITERS, UNNAMED, DoubtError, Reading
from flyte_nb.tables.csv_options import Options
from flyte_nb.tables.duck import quoted
from flyte_nb.tables.stored import Facts, Piece, StoredTable
from flyte_nb.work.progress import watching

_UTF_16_MARKS = ("\xff\xfe", "\xfe\xff")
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
        self._given = csv_options.checked(read_options)
        self._encoding = str(self._given.get("encoding", "UTF-8"))
        self._from_sdk = from_sdk
        self._is_partial = (
            glance and sum(member.size for member in members) > csv_files.GLANCE_BYTES
        )
        self._lock = threading.Lock()
        try:
            paths = self._paths()
            self._connection = duck.connect(paths)
            with watching(f"Reading {uris.name_of(uri)}", None, "B", self._loaded_bytes()):
                self._load(paths)
        except duckdb.BinderException as error:
            raise InvalidArgumentError(f"read_options: {csv_doubts.gist(error)}") from None
        except UnicodeError:
            raise self._refusal(csv_doubts.about_encoding(self._encoding)) from None
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise self._refusal(DoubtError("it is not a whole gzip file")) from None
        except duckdb.Error as error:
            raise self._refusal(csv_doubts.about_failure(error)) from None
        except DoubtError as doubt:
            raise self._refusal(doubt) from None

    def _paths(self) -> list[str]:
        if self._is_partial:
            return [csv_files.beginning(self.members[0], self._encoding)]
        return [csv_files.whole(member, self._encoding) for member in self.members]

    def _loaded_bytes(self) -> Callable[[], int]:
        cursor = self._cursor()
        sql = "SELECT sum(memory_usage_bytes + temporary_storage_bytes) FROM duckdb_memory()"
        return lambda: int(cursor.execute(sql).fetchall()[0][0])

    def _load(self, paths: list[str]) -> None:
        options = csv_options.with_defaults(self._given, from_sdk=self._from_sdk)
        # Left to guess, the reader also makes columns of the folders above the dataset.
        options["hive_partitioning"] = any("=" in os.path.dirname(m.name) for m in self.members)
        lines = csv_files.first_lines(paths[0])
        if "".join(lines).startswith(_UTF_16_MARKS):  # the reader would blame uneven rows
            raise csv_doubts.about_encoding(self._encoding)
        self._delimiter, self._skipped = self._run(
            "SELECT Delimiter, SkipRows FROM sniff_csv", paths[0], options
        )[0]
        self._is_spaced = not (self._from_sdk or "delim" in self._given) and _has_spaced_header(
            lines[self._skipped :], self._delimiter
        )
        gaps = {"nullstr": ["", " "]} if self._is_spaced else {}
        self._run("CREATE TABLE t AS FROM read_csv", paths, gaps | options)
        if not self._from_sdk:
            reading = Reading(list(self._types()), self.row_count(), self._delimiter, self._skipped)
            csv_doubts.check_shape(lines, reading, self._given)
            self._drop_padding()
        if not csv_options.chooses_types(self._given):
            self._settle_text_columns()
        self._schema = self._connection.sql("FROM t LIMIT 0").to_arrow_table().schema

    def _run(self, statement: str, source: str | list[str], options: Options) -> list[Any]:
        """`statement` ends in the name of one of DuckDB's CSV functions."""
        arguments = "".join(f", {quoted(option)} = ?" for option in options)
        sql = f"{statement}(?{arguments})"
        return list(self._connection.execute(sql, [source, *options.values()]).fetchall())

    def _text_columns(self) -> list[str]:
        return [name for name, kind in self._types().items() if kind == "VARCHAR"]

    def _types(self) -> dict[str, str]:
        return {row[0]: row[1] for row in self._connection.execute("DESCRIBE t").fetchall()}

    def _drop_padding(self) -> None:
        """People type spaces around cells; spreadsheets save empty rows and columns."""
        run, names = self._connection.execute, list(self._types())
        for cell in map(quoted, self._text_columns() if self._is_spaced else ()):
            run(f"UPDATE t SET {cell} = nullif(trim({cell}), '')")
        is_blank = [f"coalesce(trim({quoted(name)}::VARCHAR), '') = ''" for name in names]
        run(f"DELETE FROM t WHERE {' AND '.join(is_blank)}")
        for name in filter(UNNAMED.fullmatch, names[1:]):
            if not run(f"SELECT count({quoted(name)}) FROM t").fetchall()[0][0]:
                run(f"ALTER TABLE t DROP COLUMN {quoted(name)}")

    def _settle_text_columns(self) -> None:
        run = self._connection.execute
        for name in self._text_columns():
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
                raise csv_doubts.about_commas(name, example)

    def _refusal(self, doubt: DoubtError) -> UnreadableDataError:
        shown = uris.redacted(self.uri)
        if not sum(member.size for member in self.members):
            return UnreadableDataError(f"{shown} is empty")
        options = " or ".join(f"read_options={self._given | remedy}" for remedy in doubt.remedies)
        advice = f"; give fnb.DataFrame {options}" if options else ""
        return UnreadableDataError(f"cannot read {shown}: {doubt}{advice}")

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def row_count(self) -> int:
        return int(self._cursor().execute("SELECT count(*) FROM t").fetchall()[0][0])

    def facts(self, names: Sequence[str]) -> Facts:
        dialect = [
            f"{DELIMITERS.get(self._delimiter, 'otherwise')}-separated ({self._delimiter!r})",
            self._encoding,
            f"decimal mark {self._given.get('decimal_separator', '.')!r}",
            *([f"header on line {self._skipped + 1}"] if self._skipped else []),
            *(["spaces around cells dropped"] if self._is_spaced else []),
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


def _has_spaced_header(lines: list[str], delimiter: str) -> bool:
    """As in ``name, city``, whose author did not mean the space to be part of any cell."""
    header = next(filter(None, csv.reader(lines, delimiter=delimiter[0])), [])
    return len(header) > 1 and all(name.startswith(" ") for name in header[1:])
