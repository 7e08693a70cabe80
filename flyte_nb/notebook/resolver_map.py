"""The resolver map's side in the kernel."""

import json
from typing import Any

import traitlets

from flyte_nb.errors import FlyteNbError, InvalidArgumentError
from flyte_nb.notebook.resolver_table import WATCH
from flyte_nb.notebook.widget import QueryWidget
from flyte_nb.storage import mapping_file, mappings, patience, resolver, uris
from flyte_nb.storage.mapping_slips import slip_in
from flyte_nb.view.model import Node
from flyte_nb.view.resolver_model import ResolverTable
from flyte_nb.view.wording import clipped, counted

_EMPTY = "No mappings. Add one with %flyte_resolver add URI PATH, or --alias on %flyte_to_literal."
_ROWS_SAVED = 50


class ResolverMap(QueryWidget):
    """A live, editable table of the resolver's mappings and recent misses."""

    _table = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(_component="resolver", _table=WATCH.table())
        self._unsubscribe = WATCH.subscribe(self._show)

    def _show(self, table: ResolverTable) -> None:
        self._table = dict(table)

    def _answer(self, request: Any) -> dict[str, Any]:
        try:
            return _perform(request)
        except FlyteNbError as error:
            return {"error": str(error)}
        finally:
            WATCH.attend()

    def _static_view(self) -> Node:
        table = WATCH.table()
        rows = [row["mapping"] for row in table["rows"]]
        children = [
            Node(
                name=clipped(uris.redacted(row["source"])),
                path="",
                kind="value",
                type="prefix" if row["prefix"] else "exact",
                preview=clipped(uris.redacted(row["target"])),
            )
            for row in rows[:_ROWS_SAVED]
        ]
        missed = [uris.redacted(f"Missed {m['uri']} ({m['why']})") for m in table["misses"]]
        return Node(
            name="",
            path="",
            kind="map",
            type="ResolverMap",
            preview=counted(len(rows), "mapping"),
            count=len(rows),
            children=children,
            notes=[clipped(note, 600) for note in missed] or [_EMPTY] * (not rows),
        )

    def close(self) -> None:
        self._unsubscribe()
        super().close()


def _perform(request: Any) -> dict[str, Any]:
    match request:
        case {"op": "add", "source": str(source), "target": str(target), "prefix": is_prefix}:
            if slip := slip_in(source, target):
                return {"error": slip.message, "field": slip.field}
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
            return {"exists": WATCH.exists(target)}
        case {"op": "try", "uri": uri}:
            return _explain(uri)
        case _:
            raise InvalidArgumentError(f"unknown request {clipped(json.dumps(request))}")
    return {}


def _explain(uri: str) -> dict[str, Any]:
    if match := resolver.find_match(uri):
        how = f"the prefix {match.source}" if match.is_prefix else "an exact mapping"
        with patience.limited():
            found = resolver.whereabouts(uri)
        if found == uri:
            return {"why": f"Matched by {how}, but read as it is: its data has not moved."}
        return {"resolved": found, "why": f"Matched by {how}."}
    if resolver.is_abstract(uri):
        return {"why": f"No mapping: {resolver.explain_miss(uri)}."}
    return {"why": "No mapping matches, so this URI is read as it is."}
