"""What ``--json`` prints. Stored data is named, and not read."""

import base64
import contextlib
import dataclasses
import datetime as dt
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from flyte_nb import limits
from flyte_nb.compare.diff_report import Change, Diff
from flyte_nb.errors import FlyteNbError
from flyte_nb.readers.structures import pickled_class
from flyte_nb.runs.run import Action, Run
from flyte_nb.storage import uris
from flyte_nb.tree.contents import Failure, Fields, Items, open_node
from flyte_nb.tree.references import Reference
from flyte_nb.wire.inline_pickles import InlinePickle

if TYPE_CHECKING:
    from flyte_nb.debug.explanation.findings import Explanation

Json = dict[str, Any]


def run(whole: Run) -> Json:
    causes = whole._tree.causes
    return {
        "name": whole.name,
        "status": whole.status,
        "cause": action_in_full(causes[0]) if causes else None,
        "failed": [action.name for action in whole.failed],
        "actions": list(map(_action, whole.values())),
        "notes": [*whole._tree.root.notes, *whole._tree.record.notes],
    }


def _action(action: Action) -> Json:
    return {
        "name": action.name,
        "task": action.task,
        "kind": action.kind,
        "status": action.status,
        "reused": action.reused,
        "attempts": len(action.attempts),
        "parent": action.parent.name if action.parent else None,
        "started": _scalar(action.started),
        "ended": _scalar(action.ended),
        "notes": action.notes,
    }


def action_in_full(action: Action) -> Json:
    """What cannot be read is null, and the notes say why."""
    parts: Json = dict.fromkeys(("inputs", "outputs", "error", "report"))
    for name in parts:
        with contextlib.suppress(FlyteNbError):
            if (part := getattr(action, name)) is None or name == "report":
                parts[name] = part and uris.redacted(part.uri)
            else:
                parts[name] = value(Failure.of(part) if name == "error" else part._root)
    return _action(action) | parts


def value(node: Any, depth: int = 0) -> Any:
    try:
        content = open_node(node)
    except FlyteNbError as error:
        return {"unreadable": str(error)}
    match content:
        case Items() | Fields() if depth > limits.WALK_DEPTH:
            return {"unreadable": "it is nested too deeply"}
        case Items():
            return [value(item, depth + 1) for _, item in content.members()]
        case Fields():
            return {str(key): value(item, depth + 1) for key, item in content.members()}
        case Reference():
            return {
                "kind": content.kind,
                "uri": uris.redacted(content.uri),
                "format": content.format,
            }
        case InlinePickle(data):
            return {"kind": "pickle", "class": pickled_class(data), "bytes": len(data)}
        case Failure():
            return {"code": content.code, "message": content.message, **dict(content.details)}
    return _scalar(content)


def _scalar(content: Any) -> Any:
    match content:
        case float() if not math.isfinite(content):
            return str(content)
        case None | bool() | int() | float() | str():
            return content
        case bytes():
            return {"kind": "bytes", "base64": base64.b64encode(content).decode()}
        case dt.date() | dt.time():
            return content.isoformat()
    return str(content)


def diff(report: Diff) -> Json:
    return {
        "equal": not report,
        "parting": report.parting,
        "given": list(map(_change, report.given)),
        "changes": list(map(_change, report.changes)),
        "returned": list(map(_change, report.returned)),
        "notes": report.notes,
    }


def _change(change: Change) -> Json:
    return {"path": change.path, **_public(change, "steps")} | {
        "table": change.table and _public(change.table)
    }


def _public(record: Any, *left_out: str) -> Json:
    names = (field.name for field in dataclasses.fields(record))
    return {n: getattr(record, n) for n in names if not n.startswith("_") and n not in left_out}


def explanation(report: "Explanation") -> Json:
    findings = [
        _public(each) | {"route": each.route, "rows": each._clue.rows and each._clue.rows.count}
        for each in report.findings
    ]
    return {"action": report.action, "findings": findings, "notes": report.notes}


def rows(columns: Mapping[str, Sequence[Any]]) -> list[Json]:
    def cell(content: Any) -> Any:
        if isinstance(content, dict):
            return {str(key): cell(member) for key, member in content.items()}
        return list(map(cell, content)) if isinstance(content, list) else _scalar(content)

    return [
        cell(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    ]
