"""How a CSV file is laid out, and where that is in doubt, the options that would settle it."""

import re
from collections import Counter
from typing import Any, NamedTuple

from flyte_nb.tables.formats.base import Options

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
QUOTED_CELL = r'(?<![^,;\t|\r\n ])(?:"[^"]*")+'


class DialectError(Exception):
    def __init__(self, cause: str, *remedies: dict[str, Any]) -> None:
        super().__init__(cause)
        self.remedies = remedies


class Dialect(NamedTuple):
    delimiter: str
    skip: int  # lines above the header
    header: list[str]  # with a stand-in for each quoted cell


def find_dialect(start: str, given: Options) -> Dialect:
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


def about_commas(column: str, example: str) -> DialectError:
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


def about_failure(error: Exception, encoding: str) -> DialectError:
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
