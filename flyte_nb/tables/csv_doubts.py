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
        _check_header(reading, lines, may_pick_delimiter="delim" not in given)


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


def _check_header(reading: Reading, lines: list[str], *, may_pick_delimiter: bool) -> None:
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
    if not (above := sum(map(bool, widths[:skipped]))):
        return
    if may_pick_delimiter and (mark := _splits_evenly(lines)):
        raise DoubtError(
            f"it may be {DELIMITERS[mark]}-separated, or have a title above line {skipped + 1}",
            {"delim": mark, "skip": 0},
            {"skip": skipped},
        )
    # Only a blank line above it, or figures below, show a line to be the header.
    has_figures = any(character.isdigit() for character in "".join(lines[skipped + 1 :]))
    stands_out = has_figures or not any(widths[skipped - 1 : skipped])
    if above > rows or all(map(str.isdecimal, names)) or not stands_out:
        raise DoubtError(
            f"what stands above line {skipped + 1} may be a title, or the rows of a lone column",
            {"skip": skipped},
            {"skip": 0, "delim": "\t"},
        )


def _splits_evenly(lines: list[str]) -> str | None:
    """A delimiter under which every line, the first too, has the same number of fields."""
    for mark in DELIMITERS:
        widths = {len(row) for row in csv.reader(lines, delimiter=mark) if row}
        if len(widths) == 1 and widths != {1}:
            return mark
    return None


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


def about_encoding(tried: str) -> DoubtError:
    others = [{"encoding": name} for name in ("cp1252", "utf-16") if name != tried]
    return DoubtError(f"it is not {tried}", *others)


def about_failure(error: Exception) -> DoubtError:
    """For a file that the reader gave up on."""
    cause = re.split(r"\n  file =|\nThe search space", str(error))[0]
    if re.search(r"unicode|utf-?8|encoding", cause, re.IGNORECASE):
        return about_encoding("UTF-8")
    if "sniffing" in cause:
        return DoubtError(
            "its rows, quotes or line endings are uneven, as when it was cut short",
            {"strict_mode": False},
        )
    return DoubtError(gist(error))


def gist(error: Exception) -> str:
    return " ".join(str(error).splitlines()[:3])[:300]
