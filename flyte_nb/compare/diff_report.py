"""The result of a diff. It is data, which `view.diffs` draws."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from flyte_nb.displayable import Report
from flyte_nb.errors import entry_point
from flyte_nb.paths import Steps, format_path
from flyte_nb.runs.records import Lazy, value_of
from flyte_nb.runs.run import Action

if TYPE_CHECKING:
    from flyte_nb.tables.query.comparison import TableChanges


class ChangedLine(NamedTuple):
    """A line of a text file. A number is None on the side that lacks the line.

    Example:
        >>> _ = Path("a.txt").write_text("ebb"), Path("b.txt").write_text("flow")
        >>> fnb.diff(Path("a.txt"), Path("b.txt")).changes[0].lines
        (ChangedLine(number_before=1, number_after=1, before='ebb', after='flow'),)
    """

    number_before: int | None
    number_after: int | None
    before: str
    after: str


class ProfileChange(NamedTuple):
    """How one figure of a column differs. For ``rows``, and for an array, `column` is empty.

    `measure` is ``rows``, ``type``, ``nulls``, ``NaN``, ``inf``, ``min``, ``max``, ``mean`` or
    ``distinct``. Many distinct values are estimated, and then the measure is ``distinct (about)``.

    Example:
        >>> monday = pd.DataFrame({"kg": range(100)})
        >>> fnb.diff(monday, monday * 1000).changes[0].profile[0]
        ProfileChange(column='kg', measure='mean', before=49.5, after=49500.0)
    """

    column: str
    measure: str
    before: Any
    after: Any


@dataclass(frozen=True, repr=False)
class Change:
    """One difference, or one thing that could not be compared.

    Attributes:
        steps: The parts of its `path`.
        kind: ``changed``, ``added``, ``removed`` or ``not compared``.
        before: The first side, as short text.
        after: The second side.
        detail: What the two texts do not show, or why nothing was compared.
        table: Of a table, its changed rows and columns.
        lines: Of a text file, up to 1,000 changed lines.

    Example:
        >>> fnb.diff({"lr": 0.1}, {"lr": 0.2}).changes
        [Change('lr', 'changed', '0.1', '0.2')]
    """

    steps: Steps
    kind: Literal["changed", "added", "removed", "not compared"]
    before: str = ""
    after: str = ""
    detail: str = ""
    table: "TableChanges | None" = None
    lines: tuple[ChangedLine, ...] = ()
    _profile: Lazy[list[ProfileChange]] | None = field(default=None, compare=False)

    @property
    def path(self) -> str:
        """Such as ``config.layers[2]``, or ``n1.outputs.o0`` in a run."""
        return format_path(self.steps)

    @property
    @entry_point
    def profile(self) -> list[ProfileChange]:
        """Where most of a table or an array differs: how its figures do, largest change first."""
        return value_of(self._profile) or []

    @property
    def _is_known(self) -> bool:
        return self.kind != "not compared"

    def _moved(self, depth: int, start: Steps) -> "Change":
        """The same change, with `start` for its first `depth` steps."""
        return replace(self, steps=(*start, *self.steps[depth:]))

    def __repr__(self) -> str:
        texts = self.path, self.kind, self.before, self.after
        return f"Change{(*texts, self.detail) if self.detail else texts}"


@dataclass(frozen=True)
class ActionDiff:
    """An action of each run, or of only one.

    Attributes:
        before: The first run's action, or None.
        after: The second run's action, or None.
        changes: Those that arise here, without the ones that it only takes or hands on.
        other_inputs: The names of the inputs that differ; None if that is not known.
        differs: Whether its status, error or outputs differ, or only one run has it.
        code_changed: Whether its task's source code differs; None unless both runs say.

    Example:
        >>> [each.name for each in fnb.diff(good, bad).actions if each.differs]  # doctest: +SKIP
        ['n1[1]', 'n1', 'a7x9']
    """

    before: Action | None
    after: Action | None
    changes: list[Change]
    other_inputs: list[str] | None = None
    differs: bool = False
    code_changed: bool | None = None

    @property
    def action(self) -> Action:
        """The second run's, if that has it."""
        action = self.after or self.before
        assert action is not None
        return action

    @property
    def name(self) -> str:
        return self.action.name


@dataclass(repr=False)
class Diff(Report):
    """What `diff` found. It is falsy only if everything was read and found equal.

    Attributes:
        changes: Each difference once, and all that could not be compared.
        notes: How things were compared, where that may surprise.
        given: Between runs, the changes in their own inputs.
        returned: Between runs, the changes in their own status, error or outputs.
        parting: The name of the first action whose inputs are equal and whose results are not.
        actions: All actions in the order in which they ended, and last the runs as wholes.

    Example:
        >>> report = fnb.diff([1.0, 2.0], [1.0, 2.5])
        >>> bool(report), [change.path for change in report.changes]
        (True, ['[1]'])
    """

    changes: list[Change]
    notes: list[str] = field(default_factory=list)
    given: list[Change] = field(default_factory=list)
    returned: list[Change] = field(default_factory=list)
    parting: str | None = None
    actions: list[ActionDiff] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.changes)
