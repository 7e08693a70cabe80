"""Where a value or a column that the error quotes first appears, or went missing."""

import difflib
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from flyte_nb.debug.explanation.data import among, family_of
from flyte_nb.debug.explanation.findings import (
    Clue,
    Rows,
    Tie,
    clue_at,
    counted_place,
    first_with,
    noun_of,
    place_of,
)
from flyte_nb.debug.explanation.lineage import Lineage, Value, label_of, upstream_of
from flyte_nb.wording import clipped

_QUOTED = re.compile(r"""(?<!\w)b?'([^'\n]*)'(?!\w)|"([^"\n]*)"|`([^`\n]+)`""")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
# Without quotes: an unusual number, what looks like a code, and what follows the last colon.
_BARE = re.compile(
    r"(?<![\w.-])(-\d+(?:\.\d+)?|\d+\.\d+|\d{3,}|[A-Z]{2,}|[A-Za-z][\w-]*[\d_][\w-]*)"
    r"(?![\w-]|\.\d)|: ([^\s:]+)$"
)
_OF_A_LOOKUP = re.compile(
    r"KeyError|NotFound|not found|not in\b|missing|no such|unknown|unseen|unable to find"
    r"|has no |none of|no match|not exist|not defined|\blacks?\b|\bno \w+ (for|named)",
    re.I,
)
_OF_TEXT = re.compile(r"\b(str|string|utf8|numeric)\b|dtype\W+(O|object|U\d+)\b", re.I)
_QUOTES = 8
_RARE = 0.02


class Quote(NamedTuple):
    text: str
    is_marked: bool  # by quotation marks, or as the key of a KeyError


class Mention(NamedTuple):
    """A value has a quote as the name of a column, or else in some `rows` of it."""

    column: str
    rows: Rows | None = None


def quotes_in(error: str) -> list[Quote]:
    """`error` begins with the exception's type."""
    message = error.partition(": ")[2]
    marked = re.findall(r"^- (\S.*)$", message, re.M)  # as scikit-learn lists names
    for match in _QUOTED.finditer(message):
        text = match[match.lastindex or 0]
        marked += [inner[1] for inner in _QUOTED.finditer(text) if inner[1]] or [text]
    first_line = _QUOTED.sub("", message.strip().partition("\n")[0])
    if error.startswith("KeyError"):
        marked += _NUMBER.findall(re.sub(r"np\.\w+", "", first_line))
    bare = [match[1] or match[2] for match in _BARE.finditer(first_line)]
    return [Quote(text, text in marked) for text in dict.fromkeys([*marked, *bare])][:_QUOTES]


class QuoteSearch:
    def __init__(self, lineage: Lineage, error: str, quote: Quote) -> None:
        self._lineage, self._quote = lineage, quote
        self._is_lookup = bool(_OF_A_LOOKUP.search(error))
        self._mention = functools.cache(self._find)
        self._is_number = bool(_NUMBER.fullmatch(quote.text))
        self._shown = clipped(quote.text if self._is_number else repr(quote.text), 60)

    def clues(self) -> Iterator[Clue]:
        holders = list(filter(self._mention, self._lineage.ends))
        for value in upstream_of(holders, self._inherited_from):
            if not self._inherited_from(value) and (clue := self._appearance(value)):
                yield clue
        if not self._is_lookup:
            return
        lacking = [v for v in self._lineage.ends if not (self._mention(v) or _is_scalar(v))]
        without = upstream_of(lacking, lambda v: [s for s in v.sources if not self._mention(s)])
        losses = list(filter(None, (self._loss(value, bool(holders)) for value in without)))
        yield from losses or ([] if holders else self._near_misses(lacking))

    def _inherited_from(self, value: Value) -> list[Value]:
        """A column that has changed its type is a new one."""
        family = self._family(value)
        holders = filter(self._mention, value.known_sources)
        return [each for each in holders if family is None or self._family(each) in (None, family)]

    def _family(self, value: Value) -> str | None:
        return value.data.family(self._quote.text)

    def _appearance(self, value: Value) -> Clue | None:
        mention, twin = self._mention(value), self._lineage.twin(value)
        is_usual = twin and self._mention(twin) and self._family(twin) == self._family(value)
        if mention is None or is_usual:
            return None
        if (rows := mention.rows) is None:
            return self._new_column(value, mention.column, is_new_today=twin is not None)
        is_odd = twin or rows.count <= max(_RARE * value.data.size_of(rows.column), 1)
        if not (is_odd or self._quote.is_marked):
            return None
        tie = Tie.NAMED - (0 if self._quote.is_marked else 2) if is_odd else Tie.FAIR
        place = counted_place(value, rows.column, rows.count)
        said = f"{first_with(value)} {self._shown}, which the error quotes: {place}"
        return clue_at(value, "quote", tie - (not value.data.has_rows), said, rows.column, rows)

    def _new_column(self, value: Value, name: str, *, is_new_today: bool) -> Clue:
        place = f"{place_of(value, name)}, which the error names"
        if before := next(filter(None, map(self._family, value.known_sources)), None):
            said = f"turns {place}, from {before} into {self._family(value)}"
            return clue_at(value, "type", Tie.NAMED, said, name)
        tie = Tie.FAIR if value.is_computed or is_new_today else Tie.WEAK
        return clue_at(value, "column", tie, f"{first_with(value)} {place}", name)

    def _loss(self, value: Value, is_elsewhere: bool) -> Clue | None:
        """`is_elsewhere` if another of the failed task's inputs has it."""
        twin = self._lineage.twin(value)
        if value.is_opaque or _is_scalar(value) or (twin and not self._mention(twin)):
            return None
        sources = value.known_sources
        before = next(filter(self._mention, sources), None)
        if before is None and not any(map(self._usual_holder, sources)):
            before = self._usual_holder(value)
        if before is None or (mention := self._mention(before)) is None:
            return None
        if before is twin:
            whose = "the baseline"
        elif before in sources and value.is_made:
            whose = "its input"
        else:
            whose = f"`{before.path}`" if before.action is value.action else label_of(before.action)
        if mention.rows is None:
            name = mention.column
            said = (
                f"is the first step without the {noun_of(before)} `{name}`, which the error names "
                f"and {whose} has{renaming(before, value, name)}"
            )
            tie = Tie.FAIR if is_elsewhere and not twin else Tie.NAMED
            return clue_at(value, "loss", tie, said, name)
        column = mention.column if mention.column in value.data.types else ""
        said = f"is the first step without {self._shown}, which the error quotes and {whose} has"
        tie = Tie.STRONG if column or not value.data.has_rows else Tie.WEAK
        return clue_at(value, "loss", tie, said + (f" in `{column}`" if column else ""), column)

    def _usual_holder(self, value: Value) -> Value | None:
        """What shows that it should have the quote. Peers have the same columns, but other rows."""
        if twin := self._lineage.twin(value):
            return twin if self._mention(twin) else None
        return next(filter(self._family, self._lineage.peers(value)), None)

    def _near_misses(self, ends: list[Value]) -> Iterator[Clue]:
        """No step has the name, but one has a name that is nearly it."""
        wanted = self._quote.text
        for end in ends if self._quote.is_marked else ():
            names = {name.strip().lower(): name for name in end.data.types}
            for near in difflib.get_close_matches(wanted.lower(), names, n=1):
                name = names[near]
                first = next(value for value in upstream_of([end]) if name in value.data.types)
                said = f"{first_with(first)} {place_of(first, name)}; the error asks for "
                said += f"`{wanted}`, which no step before it has"
                yield clue_at(first, "loss", Tie.GOOD, said, name)

    def _find(self, value: Value) -> Mention | None:
        text = self._quote.text
        if text and text in value.data.types:
            return Mention(text)
        names = (name for name, kind in value.data.types.items() if self._fits(kind))
        found = filter(None, (Rows.passing(value, name, among([text])) for name in names))
        rarest = min(found, key=lambda rows: rows.count, default=None)
        return Mention(rarest.column, rarest) if rarest else None

    def _fits(self, kind: pa.DataType) -> bool:
        family, has_digit = family_of(kind), self._quote.text[:1].isdigit()
        return {"text": True, "numbers": self._is_number, "times": has_digit}.get(family, False)


def retypings(lineage: Lineage, error: str) -> Iterator[Clue]:
    """An error about text seldom names the column, but a step may have turned one into text."""
    ends = [end.data for end in lineage.ends] if _OF_TEXT.search(error) else []
    texts = {name for data in ends for name in data.types if name and data.family(name) == "text"}
    for value in lineage.values if texts else ():
        twin = lineage.twin(value)
        for name in filter(texts.__contains__, value.data.types):
            before = {each.data.family(name) for each in value.known_sources} - {None}
            is_new = value.data.family(name) == "text" and before in ({"numbers"}, {"times"})
            if is_new and not (twin and twin.data.family(name) == "text"):
                said = f"is the first step with text in {place_of(value, name)}, which held "
                yield clue_at(value, "type", Tie.FAIR, f"{said}{before.pop()} before", name)


def renaming(before: Value, after: Value, lost: str) -> str:
    added = [name for name in after.data.types if name not in before.data.types]
    return "".join(f"; `{name}` is new" for name in difflib.get_close_matches(lost, added, 1, 0))


def _is_scalar(value: Value) -> bool:
    return list(value.data.cells) == [""]
