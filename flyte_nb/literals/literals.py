"""Named Literals, as in an ``inputs.pb``."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from flyte_nb.conversion import convert
from flyte_nb.displayable import Displayable
from flyte_nb.errors import InvalidArgumentError, UnknownNameError, entry_point, unknown_name
from flyte_nb.literals.arguments import arguments_of
from flyte_nb.literals.replacing import replace_at
from flyte_nb.paths import Step, parse_path
from flyte_nb.storage.access import Reach
from flyte_nb.tree.contents import Failure, Fields, Subtree, descend
from flyte_nb.tree.relocation import references_in
from flyte_nb.tree.types import type_of
from flyte_nb.wire import pb
from flyte_nb.wire.documents import Document
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal


class Literals(Displayable, Mapping[str, Literal]):
    """An ordered, read-only mapping from names to Literals. `load` and `save` return one.

    Example:
        >>> inputs = fnb.save("inputs.pb", {"config": {"lr": 0.1}, "folds": [3, 5]})
        >>> inputs.replace("folds[1]", 8).value("folds")
        [3, 8]
    """

    def __init__(
        self, document: Document, source: str | None = None, reach: Reach | None = None
    ) -> None:
        self._stored = document
        self._literals = document.literals
        self._source = source
        self._reach = reach  # None if they are the user's own

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles of 0.1 have no reach, and another name for the document."""
        vars(self).update({"_stored": state.get("_document"), "_reach": None} | state)

    @property
    def _document(self) -> Document:
        return self._stored

    @property
    def _context(self) -> dict[str, str]:
        return self._stored.context

    def _within(self, reach: Reach) -> Self:
        twin = copy.copy(self)
        twin._reach = reach
        return twin

    def _other_reading(self, name: str) -> Literal | None:
        """What an input may be instead, if its source could not tell."""
        return None

    @property
    def error(self) -> pb.ErrorDocument | None:
        """The task's error, if this came from an ``error.pb``."""
        return self._stored.error

    @entry_point
    def value(
        self,
        path: str,
        python_type: Any = None,
        columns: Sequence[str] | None = None,
        allow_pickle: bool = False,
    ) -> Any:
        """Read one Literal, or a path into one such as ``config.lr``. See `from_literal`."""
        steps = self._steps(path)
        return convert.read(descend(self._root, steps), python_type, steps, columns, allow_pickle)

    @entry_point
    def arguments(self, function: Any, *, allow_pickle: bool = False) -> dict[str, Any]:
        """All inputs, decoded by a function's or a task's signature, with its defaults."""
        return arguments_of(self, function, allow_pickle)

    @entry_point
    def replace(self, path: str, value: Any, python_type: Any = None) -> "Literals":
        """A copy in which the value at `path`, such as ``config.lr`` or ``folds[2]``, is changed.

        The new value must have the old one's type, unless `python_type` says otherwise.
        """
        name, *steps = self._steps(path)
        changed = replace_at(self[str(name)], steps, value, python_type, (name,))
        old, new = ({r.uri for r, _ in references_in(each)} for each in (self[str(name)], changed))
        reach = self._reach and self._reach.including(filter(None, new - old))
        return Literals(self._document.with_literals({str(name): changed}), reach=reach)

    @property
    def _root(self) -> Subtree:
        return Fields(self._literals, "Literals") if self.error is None else Failure.of(self.error)

    def _steps(self, path: str) -> list[Step]:
        try:
            steps: list[Step] = [path] if path in self or not path else parse_path(path)
        except (ValueError, TypeError):
            raise InvalidArgumentError(f"{path!r} is not a path such as config.layers[2]") from None
        if steps[0] not in self:
            raise self._unknown(steps[0])
        return steps

    def __getitem__(self, name: str) -> Literal:
        if name not in self._literals:
            raise self._unknown(name)
        return self._literals[name]

    def _unknown(self, name: object) -> UnknownNameError:
        error = unknown_name("Literal named", name, self._literals)
        if self.error is not None:
            error.message += ": this is a task's error; see .error"
        return error

    def __contains__(self, name: object) -> bool:
        return name in self._literals

    def __iter__(self) -> Iterator[str]:
        return iter(self._literals)

    def __len__(self) -> int:
        return len(self._literals)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        if self.error is not None:
            return f"Literals(error={self.error.error.code!r})"
        fields = (f"{name}: {type_name(type_of(literal))}" for name, literal in self.items())
        return f"Literals({', '.join(fields)})"
