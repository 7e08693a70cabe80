"""The resolver map's side in the kernel."""

import json
import threading
from typing import Any

import traitlets

from flyte_nb.errors import FlyteNbError, InvalidArgumentError
from flyte_nb.notebook.widget import QueryWidget
from flyte_nb.storage import mapping_file, mappings, mending, resolver, store, uris
from flyte_nb.view.model import Node
from flyte_nb.view.wording import clipped, counted

_EMPTY = "No mappings. Add one with %flyte_resolver add URI PATH, or --alias on %flyte_to_literal."
# A loop that adds thousands of mappings should not redraw the table for each.
_SETTLE_SECONDS = 0.05


class ResolverMap(QueryWidget):
    """A live, editable table of the resolver's mappings and recent misses."""

    _table = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._unsubscribe = mappings.subscribe(self._changed)
        super().__init__(_component="resolver", _table=_snapshot())

    def _changed(self) -> None:
        with self._lock:
            if self._timer is not None:
                return
            self._timer = threading.Timer(_SETTLE_SECONDS, self._settled)
            self._timer.daemon = True
            self._timer.start()
            self._table = _snapshot()

    def _settled(self) -> None:
        with self._lock:
            self._timer = None
            self._table = _snapshot()

    def _answer(self, request: Any) -> dict[str, Any]:
        try:
            return _perform(request)
        except FlyteNbError as error:
            return {"error": str(error)}

    def _static_view(self) -> Node:
        rows = _snapshot()["mappings"]
        children = [
            Node(
                name=clipped(row["source"]),
                path="",
                kind="value",
                type="prefix" if row["prefix"] else "exact",
                preview=clipped(uris.redacted(row["target"])),
            )
            for row in rows[:50]
        ]
        return Node(
            name="",
            path="",
            kind="map",
            type="ResolverMap",
            preview=counted(len(rows), "mapping"),
            count=len(rows),
            children=children,
            notes=[] if rows else [_EMPTY],
        )

    def close(self) -> None:
        self._unsubscribe()
        super().close()


def _snapshot() -> dict[str, Any]:
    exact, prefixes = mappings.tables()
    rows = [
        _row(source, target, table is prefixes)
        for table in (exact, prefixes)
        for source, target in table.items()
    ]
    misses = [
        {
            "uri": miss.uri,
            "place": miss.place,
            "why": miss.why,
            "likely": miss.remedy and miss.remedy.target,
            "remedy": miss.remedy and _row(*miss.remedy),
        }
        for miss in mending.standing_misses()
    ]
    return {"mappings": rows, "misses": misses}


def _row(source: str, target: str, is_prefix: bool) -> dict[str, Any]:
    return {"source": source, "target": target, "prefix": is_prefix}


def _perform(request: Any) -> dict[str, Any]:
    match request:
        case {"op": "add", "source": source, "target": target, "prefix": is_prefix}:
            mappings.check(source, target)
            if old := request.get("replaces"):
                mappings.remove(old["source"], is_prefix=old["prefix"])
            mappings.add(source, target, is_prefix=is_prefix)
        case {"op": "remove", "source": source, "prefix": is_prefix}:
            mappings.remove(source, is_prefix=is_prefix)
        case {"op": "export"}:
            return {"text": mapping_file.export_mappings()}
        case {"op": "import", "text": text}:
            return {"count": mapping_file.import_mappings(text)}
        case {"op": "exists", "target": target}:
            return {"exists": store.exists(uris.absolute(target))}
        case {"op": "try", "uri": uri}:
            return _explain(uri)
        case _:
            raise InvalidArgumentError(f"unknown request {clipped(json.dumps(request))}")
    return {}


def _explain(uri: str) -> dict[str, Any]:
    if match := resolver.find_match(uri):
        how = f"the prefix {match.source}" if match.is_prefix else "an exact mapping"
        return {"resolved": match.resolved, "why": f"Matched by {how}."}
    if resolver.is_abstract(uri):
        return {"why": f"No mapping: {resolver.explain_miss(uri)}."}
    return {"why": "No mapping matches, so this URI is read as it is."}
