"""A whole run, whatever it was read from."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

from flyte_nb.errors import entry_point, unknown_name
from flyte_nb.handles.showing import Shown
from flyte_nb.runs.actions import Action, ancestors, descendants
from flyte_nb.runs.literals import Literals
from flyte_nb.storage import uris
from flyte_nb.wire.pb import ErrorDocument


@dataclasses.dataclass(eq=False)
class Contents:
    """What a source found."""

    # The run as a whole. In Flyte 2 that is its root action, which is also one of `actions`.
    whole: Action
    actions: Sequence[Action]  # those with no known parent
    name: str
    has_hashed_names: bool = False
    notes: list[str] = dataclasses.field(default_factory=list)
    # Which of several unrelated failures is likelier to be the cause; lower is likelier.
    suspicion: Mapping[str, int] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.by_name = {action.name: action for action in descendants(self.actions)}
        for action in self.by_name.values():
            action._run = self

    @functools.cached_property
    def causes(self) -> list[Action]:
        """The failures that nothing overcame, and that no failure beneath them explains."""
        fatal = self._fatal
        explained = {above for action in fatal for above in self._above(action)}
        causes = [action for action in fatal if action not in explained]
        return sorted(causes, key=lambda action: self.suspicion.get(action.name, 0))

    @functools.cached_property
    def failed(self) -> list[Action]:
        def deepest_first(actions: list[Action]) -> list[Action]:
            return sorted(actions, key=lambda action: -len(self._above(action)))

        ordered = [*self.causes, *deepest_first(self._fatal), *deepest_first(self._failures)]
        return list(dict.fromkeys(ordered))

    @functools.cached_property
    def _failures(self) -> list[Action]:
        return [action for action in self.by_name.values() if action.status == "failed"]

    @functools.cached_property
    def _fatal(self) -> list[Action]:
        return [
            action
            for action in self._failures
            if not any(
                step._was_caught or step.status == "succeeded"
                for step in (action, *self._above(action))
            )
        ]

    def _above(self, action: Action) -> list[Action]:
        known = list(ancestors(action))
        return known if self.whole in (action, *known) else [*known, self.whole]


class Run(Shown, Mapping[str, Action]):
    """An ordered, read-only mapping from names to Actions. `open_run` and `record` give one."""

    def __init__(self, contents: Callable[[], Contents], location: str | None = None) -> None:
        self._read = contents  # a recording's contents change while it lasts
        self._location = location

    @property
    def _contents(self) -> Contents:
        return self._read()

    @property
    def name(self) -> str:
        return self._contents.name

    @property
    def status(self) -> str:
        """``succeeded``, ``failed`` or ``unfinished``."""
        return self._contents.whole.status

    @property
    def failed(self) -> list[Action]:
        """The failed actions: causes, then the parents they brought down, then tolerated ones."""
        return list(self._contents.failed)

    @property
    def inputs(self) -> Literals | None:
        return self._contents.whole.inputs

    @property
    def outputs(self) -> Literals | None:
        return self._contents.whole.outputs

    @property
    def error(self) -> ErrorDocument | None:
        """The run's own error, where its source keeps one. The cause's is ``failed[0].error``."""
        return self._contents.whole.error

    @entry_point
    def save(self, destination: uris.Location) -> "Run":
        """Write the run with all of its data, as a folder or a ``.zip`` that opens anywhere.

        Returns the saved run. Data that cannot be read is left out, with a warning.
        """
        from flyte_nb.runs.bundling import save_run

        return save_run(self, destination)

    @entry_point
    def __getitem__(self, name: str) -> Action:
        actions = self._contents.by_name
        if name not in actions:
            raise unknown_name("action", name, actions)
        return actions[name]

    def __contains__(self, name: object) -> bool:
        return name in self._contents.by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents.by_name)

    def __len__(self) -> int:
        return len(self._contents.by_name)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return f"Run({self.name!r}, {self.status}, {len(self):,} action{'s' * (len(self) != 1)})"
