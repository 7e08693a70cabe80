"""The result of a diff."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from flyte_nb.displayable import Report

if TYPE_CHECKING:
    from flyte_nb.tables.query.comparison import TableChanges


class ChangedLine(NamedTuple):
    """A number is None on the side that lacks the line."""

    number_before: int | None
    number_after: int | None
    before: str
    after: str


@dataclass(frozen=True)
class Change:
    """`kind` is ``changed``, ``added``, ``removed`` or ``not compared``."""

    path: str
    kind: str
    before: str
    after: str
    detail: str = ""
    table: "TableChanges | None" = None
    lines: tuple[ChangedLine, ...] = ()


@dataclass(repr=False)
class Diff(Report):
    """Falsy only if everything was read and found equal."""

    changes: list[Change]
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.changes)
