"""``show`` and ``diff``."""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

from flyte_nb.analysis import diffs
from flyte_nb.runs import opening
from flyte_nb.runs.run import Run
from flyte_nb.storage import access
from flyte_nb.terminal import as_json
from flyte_nb.terminal.main import TROUBLE
from flyte_nb.terminal.operands import opened
from flyte_nb.view import outline, sources
from flyte_nb.view.text import tree_text
from flyte_nb.view.viewable import Viewable


class Answer(NamedTuple):
    text: Callable[[], str]
    data: Callable[[], Any]
    status: int = 0


def show(options: argparse.Namespace) -> Answer:
    thing: Any = opened(options.source, options.remote)
    if options.action:
        thing = opening.open_run(thing)[options.action]
    root = (source := sources.open_source(thing)).root

    def looking(describe: Callable[[], Any]) -> Any:
        with access.restricted_to(None if options.fetch else source.policy):
            return describe()

    def data() -> Any:
        if isinstance(thing, Run):
            return as_json.run(thing)
        return as_json.action_in_full(thing) if isinstance(root, Viewable) else as_json.value(root)

    def text() -> str:
        shown = tree_text(outline.static_view(root))
        return shown.replace("explore with fetch=True", "add --fetch")

    return Answer(lambda: looking(text), lambda: looking(data))


def diff(options: argparse.Namespace) -> Answer:
    key = options.key.split(",") if options.key else None
    sides = [opened(source, options.remote) for source in (options.a, options.b)]
    if any(isinstance(side, Run) for side in sides):
        sides = list(map(opening.open_run, sides))
    report = diffs.diff(*sides, key=key, tolerance=options.tolerance, fetch=options.fetch)
    differ = any(change.kind != "not compared" for change in report.changes)
    return Answer(
        lambda: repr(report), lambda: as_json.diff(report), 1 if differ else TROUBLE * bool(report)
    )
