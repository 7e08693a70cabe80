"""What the explorer opens: runs, reports, Literals, files, folders, datasets, or any value."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from flyte_nb.compare.diff_report import Diff
from flyte_nb.conversion.scratch import scratch_literal
from flyte_nb.displayable import Report
from flyte_nb.errors import mismatch
from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Steps
from flyte_nb.runs.listing import Runs
from flyte_nb.runs.locations import is_location, open_place
from flyte_nb.runs.run import Action, Run
from flyte_nb.runs.subjects import TaskFolder, reach_of, root_of
from flyte_nb.storage import access
from flyte_nb.tree import contents
from flyte_nb.view import runs
from flyte_nb.view.run_lists import RunsView
from flyte_nb.view.snippets import CodeOrigin
from flyte_nb.view.viewable import Viewable
from flyte_nb.wire.documents import BARE_NAME
from flyte_nb.wire.pb import Literal


class Source(NamedTuple):
    root: contents.Subtree | Viewable
    origin: Callable[[Steps], CodeOrigin]
    reach: access.Policy | None = None  # None for what is the user's own

    @property
    def policy(self) -> access.Policy:
        return self.reach or access.named_by_user


@functools.singledispatch
def open_source(thing: Any, expression: str | None = None) -> Source:
    """`expression` is the user's code for `thing`, if a magic knows it.

    A class with a `Viewable` of its own registers a function here.
    """
    if is_location(thing):
        return open_source(open_place(loading.name_location(thing)))
    root = root_of(thing)
    if root is None:
        return anonymous(scratch_literal(thing))
    if isinstance(thing, Literals) and thing._source:
        return literal_file(thing, thing._source)
    if expression is None or loading.as_literals(thing) is None:
        return anonymous(root)._replace(reach=reach_of(thing))
    first = (BARE_NAME,) if isinstance(root, Literal) else ()
    return Source(
        root, lambda steps: CodeOrigin(f"fnb.load({expression})", (*first, *steps)), reach_of(thing)
    )


@open_source.register(Run)
@open_source.register(Action)
def whole_run(run: Run | Action, expression: str | None = None) -> Source:
    location = run._tree.record.location if isinstance(run, Run) else None
    code = f"fnb.open_run({location!r})" if location else expression
    root = runs.view_of(run)
    return Source(root, lambda steps: runs.origin(root, code, steps), run._reach)


@open_source.register
def _diff(report: Diff, expression: str | None = None) -> Source:
    from flyte_nb.view.diffs import DiffView  # which imports numpy

    return anonymous(DiffView(report))


@open_source.register
def _runs(listing: Runs, expression: str | None = None) -> Source:
    root = RunsView(listing)
    return Source(root, functools.partial(root.origin, expression), root.policy)


@open_source.register
def _report(report: Report, expression: str | None = None) -> Source:
    from flyte_nb.debug.explanation.findings import Explanation  # these import pyarrow
    from flyte_nb.view.explanations import ExplanationView

    if not isinstance(report, Explanation):
        raise mismatch("a report of diff or explain", report)
    return anonymous(ExplanationView(report))._replace(reach=report._target._reach)


@open_source.register
def _task_folder(folder: TaskFolder, expression: str | None = None) -> Source:
    files = folder.files

    def origin(steps: Steps) -> CodeOrigin:
        if not steps:
            return CodeOrigin(f"{{name: fnb.load(uri) for name, uri in {files!r}.items()}}", ())
        return CodeOrigin(f"fnb.load({files[str(steps[0])]!r})", steps[1:])

    return Source(folder._root, origin, folder._reach)


def literal_file(literals: Literals, uri: str) -> Source:
    return Source(
        literals._root, lambda steps: CodeOrigin(f"fnb.load({uri!r})", steps), literals._reach
    )


def anonymous(root: contents.Subtree | Viewable) -> Source:
    """No code but the explorer's own gives its parts."""
    return Source(root, lambda steps: CodeOrigin(None, steps))
