"""The literal explorer's side in the kernel."""

import re
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import traitlets
from IPython import get_ipython

from flyte_nb.compare.diffs import diff
from flyte_nb.conversion import convert
from flyte_nb.displayable import Report
from flyte_nb.errors import InvalidArgumentError, entry_point
from flyte_nb.literals.literals import Literals
from flyte_nb.notebook.widget import QueryWidget
from flyte_nb.paths import Steps, parse_path
from flyte_nb.runs.listing import Runs
from flyte_nb.runs.run import Action, Run
from flyte_nb.storage import access
from flyte_nb.tables.layout import Listing, listed_once
from flyte_nb.view import outline
from flyte_nb.view.literals import LiteralView
from flyte_nb.view.model import Filter, GridQuery, Node, Sort
from flyte_nb.view.queries import Reply, Session
from flyte_nb.view.snippets import CodeOrigin
from flyte_nb.view.sources import open_source

if TYPE_CHECKING:
    import pandas as pd

# A variable, or a part of one by constant keys, which is harmless to evaluate again.
_LOOKUP = re.compile(r"""\w+(\.\w+|\[(-?\d+|'[^'\\]*'|"[^"\\]*")\])*""")
_open = weakref.WeakValueDictionary[str, "LiteralExplorer"]()


class _Subject:
    """What is explored, and the user's code for it for as long as that still gives the same."""

    def __init__(self, thing: Any, expression: str | None) -> None:
        self.source = open_source(thing)
        # These never change. Any other value may, and is not kept alive by a view of its copy.
        self._kept = thing if isinstance(thing, Run | Runs | Action | Literals | Report) else None
        names = (name for name, value in _variables().items() if value is thing and name[0] != "_")
        is_lookup = expression and _LOOKUP.fullmatch(expression)
        self._code = expression if is_lookup else next(names, None)

    def code(self) -> str | None:
        try:
            now = eval(self._code or "", dict(_variables()))
            if self._kept is not None:
                return self._code if now is self._kept else None
            return None if diff(self.source.root, open_source(now).root).changes else self._code
        except Exception:  # the name may be gone, or stand for anything by now
            return None

    def origin(self, steps: Steps) -> CodeOrigin:
        origin = self.source.origin(steps)
        if origin.code is None and self._kept is not None and (code := self.code()):
            return open_source(self._kept, code).origin(steps)
        return origin


def _variables() -> dict[str, Any]:
    return shell.user_ns if (shell := get_ipython()) else {}


class LiteralExplorer(QueryWidget):
    """A tree, previews and a data grid over Literals. `explore` makes one.

    Example:
        >>> explorer = fnb.explore(pd.DataFrame({"kg": [9.0, 3.5]}))
        >>> explorer.rows(sort="kg").kg.tolist()
        [3.5, 9.0]
    """

    selected = traitlets.Unicode(help="The chosen node's path, such as config.lr.").tag(sync=True)
    columns = traitlets.List(
        traitlets.Unicode(), help="The ticked columns of the chosen dataset; empty means all."
    ).tag(sync=True)
    _query = traitlets.Dict(help="The grid's sort, filters and search.").tag(sync=True)
    _opening = traitlets.Dict().tag(sync=True)

    def __init__(self, thing: Any, *, fetch: bool = False, _expression: str | None = None) -> None:
        self._listings: dict[str, Listing] = {}
        with listed_once(self._listings):
            self._subject: _Subject | None = (subject := _Subject(thing, _expression))
            policy = None if fetch else subject.source.policy
            session = Session(subject.source.root, policy, subject.origin, self._own_code)
            session.queries_unasked = fetch
            opening = session.answer({"op": "open"})
        self._session: Session | None = session
        selected = opening.get("detail", {}).get("node", {}).get("path", "")
        super().__init__(_component="explorer", _opening=opening, selected=selected)
        self._id = self.model_id[:12]
        _open[self._id] = self

    @staticmethod
    @entry_point
    def with_id(identifier: str) -> "LiteralExplorer":
        """An explorer that is open in this kernel. Copied code uses this if no variable will do.

        Example:
            >>> fnb.LiteralExplorer.with_id("5f0c2e9a71d4").rows()  # doctest: +SKIP
        """
        if (explorer := _open.get(identifier)) is None or explorer._session is None:
            raise InvalidArgumentError(
                "that explorer is closed, or was in an earlier kernel; copy the code again"
            )
        return explorer

    def _own_code(self) -> str:
        if code := self._subject and self._subject.code():
            return f"flyte_explorer = fnb.explore({code})\n"
        return (
            "# No variable holds what is shown, so this works only while its explorer is open.\n"
            f"flyte_explorer = fnb.LiteralExplorer.with_id({self._id!r})\n"
        )

    @entry_point
    def value(
        self, python_type: Any = None, *, path: str | None = None, allow_pickle: bool = False
    ) -> Any:
        """The value of the chosen node, or of that at `path`; of a dataset, the ticked columns."""
        session = self._open_session()
        steps = tuple(parse_path(self.selected if path is None else path))
        with session.working():
            thing = session.find(steps)
        if isinstance(thing, LiteralView) and thing.is_dataset:
            import pandas as pd

            python_type = python_type or pd.DataFrame
            columns = self.columns if self.columns and path is None else None
            return convert.read(thing.source, python_type, steps, columns, allow_pickle)
        return thing.value(python_type, allow_pickle)

    @entry_point
    def rows(
        self,
        path: str | None = None,
        *,
        columns: Sequence[str] | None = None,
        sort: Sequence[str | tuple[str, str]] | None = None,
        filters: Sequence[tuple[Any, ...]] | None = None,
        search: str | None = None,
    ) -> "pd.DataFrame":
        """The chosen table as it is on screen: projected, filtered and sorted.

        Args:
            path: Another table, to which nothing on screen applies.
            columns: In place of the ticked ones.
            sort: Names, or pairs such as ``("km", "descending")``, the weightiest first.
            filters: Such as ``("km", ">=", "3")`` or ``("note", "not null")``; all must hold.
            search: Text that some cell of the row must contain, in any case.
        """
        from flyte_nb.view.rows import Query

        request = cast(GridQuery, dict(self._query) if path is None else {})
        if sort is not None:
            request["sort"] = list(map(_sort_rule, [sort] if isinstance(sort, str) else sort))
        if filters is not None:
            request["filters"] = list(map(_filter_rule, filters))
        if search is not None:
            request["search"] = search
        session = self._open_session()
        steps = tuple(parse_path(self.selected if path is None else path))
        with session.working(), access.restricted_to(None):
            thing = session.find(steps)
            is_dataset = isinstance(thing, LiteralView) and thing.is_dataset
            names = [columns] if isinstance(columns, str) else columns
            names = names or (self.columns if path is None else None)
            names = names or (cast(LiteralView, thing).content.columns if is_dataset else None)
            return session.table(steps).frame(names, Query.of(request))

    @traitlets.validate("selected")
    def _check_selected(self, proposal: Any) -> Any:
        session = self._open_session()
        with session.working():
            session.find(tuple(parse_path(proposal["value"])))
        return proposal["value"]

    @traitlets.observe("selected")
    def _forget_columns(self, _change: object) -> None:
        self.columns, self._query = [], {}

    def _open_session(self) -> Session:
        if self._session is None:
            raise InvalidArgumentError("this explorer is closed")
        return self._session

    def _answer(self, request: Any) -> Reply:
        session = self._open_session()
        if request != {"op": "fetch"}:
            return session.answer(request)
        if not session.allow_query(tuple(parse_path(self.selected))):
            session.policy = None
        return {}

    def _static_view(self) -> Node:
        if self._session is None:
            return Node(name="", path="", kind="value", type="LiteralExplorer", preview="closed")
        listings, self._listings = self._listings, {}  # the first display is part of the opening
        with listed_once(listings), self._session.working():
            return outline.static_view(self._session.root)

    def close(self) -> None:
        self._session = self._subject = None
        super().close()


def _sort_rule(rule: Any) -> Sort:
    match rule:
        case str() | int():
            return Sort(column=str(rule), descending=False)
        case (column, "ascending" | "descending" as order):
            return Sort(column=str(column), descending=order == "descending")
    raise InvalidArgumentError(f"{rule!r} is no sort such as 'km' or ('km', 'descending')")


def _filter_rule(rule: Any) -> Filter:
    match rule:
        case (column, "null" | "not null" as operator):
            return Filter(column=str(column), operator=operator, text="")
        case (column, str(operator), value):
            return Filter(column=str(column), operator=operator, text=str(value))
    raise InvalidArgumentError(f"{rule!r} is no filter such as ('km', '>=', 3) or ('km', 'null')")


@entry_point
def explore(thing: Any, *, fetch: bool = False) -> LiteralExplorer:
    """Open the explorer.

    Args:
        thing: A run, a report of `diff` or `explain`, a Literal or `Literals`; the path or URI of
            a literal file, a run or a dataset; or any value, which is converted first.
        fetch: Also read buckets and hosts that you have not named, and query a warehouse
            for the first rows of each table that you choose.

    Example:
        >>> fnb.explore({"config": {"lr": 0.1}}).value(path="config.lr")
        0.1
    """
    return LiteralExplorer(thing, fetch=fetch)
