"""Readings of other people's CSV that may be wrong, each with the options that would settle it."""

import csv
import re
from typing import NamedTuple

from flyte_nb.tables.csv_options import Options

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
UNNAMED = re.compile(r"column\d+")


class DoubtError(Exception):
    def __init__(self, cause: str, *remedies: Options) -> None:
        super().__init__(cause)
        self.remedies = remedies


class Reading(NamedTuple):
    """What the reader made of a file."""

    names: list[str]
    rows: int
    delimiter: str
    skipped: int


def check_shape(lines: list[str], reading: Reading, given: Options) -> None:
    if len(reading.names) == 1 and "delim" not in given:
        _check_lone_column(reading.names[0], lines)
    if "skip" not in given and given.get("header", True):
        _check_header(reading, lines)


def _check_lone_column(name: str, lines: list[str]) -> None:
    """Given uneven rows, the reader takes each whole line for one cell."""
    for mark in sorted(DELIMITERS, key=name.count, reverse=True):
        widths = [len(row) for row in csv.reader(lines, delimiter=mark)]
        split = [line for line, width in enumerate(widths) if width > 1]
        if split and (split[0] == 0 or len(split) * 2 > len(widths)):
            raise DoubtError(
                "its rows have different numbers of fields, as with a line of spaces, a "
                "footer or a file cut short. Mend the file, or leave such rows out",
                {"delim": mark, "skip": split[0], "ignore_errors": True},
            )


def _check_header(reading: Reading, lines: list[str]) -> None:
    names, rows, delimiter, skipped = reading
    widths = [sum(map(bool, row)) for row in csv.reader(lines, delimiter=delimiter[0])]
    header = next((i for i, width in enumerate(widths) if width * 2 > max(widths)), 0)
    if header > skipped and any(map(UNNAMED.fullmatch, names[1:])):
        raise DoubtError("the first row looks like a title, not a header", {"skip": header})
    if header < skipped:
        raise DoubtError(
            f"line {header + 1} may be the header, but later rows have another number of "
            "fields. Mend the file, or say how many lines stand above the header",
            {"skip": skipped},
        )
    above = sum(map(bool, widths[:skipped]))
    if above > rows or (above and all(map(str.isdecimal, names))):
        raise DoubtError(
            f"the first {skipped} line(s) may be a title, or the rows of a lone column",
            {"skip": skipped},
            {"skip": 0, "delim": "\t"},
        )


def about_commas(column: str, example: str) -> DoubtError:
    """For a column of digits and commas."""
    return DoubtError(
        f"column {column!r} holds {example!r}, where the comma may be a decimal mark, "
        "a thousands separator or text",
        *_number_options(example),
        {"types": {column: "VARCHAR"}},
    )


def _number_options(example: str) -> list[Options]:
    """The options under which a cell with a comma is a number."""
    if not example.isascii():  # grouped with no-break spaces, which the reader cannot skip
        return []
    if "." in example.partition(",")[0]:
        return [{"decimal_separator": ",", "thousands": "."}]
    if "." in example or example.count(",") > 1:
        return [{"thousands": ","}]
    return [{"decimal_separator": ","}, {"thousands": ","}]


def about_failure(error: Exception, given: Options) -> DoubtError:
    """For a file that the reader gave up on."""
    cause = re.split(r"\n  file =|\nThe search space", str(error))[0]
    if re.search(r"unicode|utf-?8|encoding", cause, re.IGNORECASE):
        wrong = gist(error) if "encoding" in given else "it is not UTF-8"
        return DoubtError(wrong, {"encoding": "latin-1"}, {"encoding": "utf-16"})
    if "sniffing" in cause:
        return DoubtError(
            "its rows, quotes or line endings are uneven, as when it was cut short",
            {"strict_mode": False},
        )
    return DoubtError(gist(error))


def gist(error: Exception) -> str:
    return " ".join(str(error).splitlines()[:3])[:300]
