"""The resolver map's side in the kernel."""

import contextlib
import json
import os
import threading
import time
from collections.abc import Callable
from typing import Any

import traitlets

from flyte_nb.concurrency.threads import concurrently
from flyte_nb.errors import FlyteNbError, InvalidArgumentError
from flyte_nb.notebook.widget import QueryWidget
from flyte_nb.storage import mappings, misses, resolver, store, timeouts, uris
from flyte_nb.view.model import Node
from flyte_nb.view.resolver_model import Mapping, MappingRow, MissRow, ResolverTable
from flyte_nb.wording import clipped, counted

_EMPTY = "No mappings. Add one with %flyte_resolver add URI PATH, or --alias on %flyte_to_literal."
_ROWS_SAVED = 50


_DISK_SECONDS = 1.0
_SETTLE_SECONDS = 0.05  # a loop that adds thousands of mappings should not redraw for each
_IDLE_SHARE = 20  # rest this many times as long as a look took
# Requests to a bucket cost money, so they are few, and end when nobody has looked for a while.
_BUCKET_SECONDS = 5.0
_BUCKET_TARGETS = 20
_IDLE_SECONDS = 600.0

Listener = Callable[[ResolverTable], None]


class _Poller:
    """Works out the table, and keeps it true from a thread while a map is open."""

    def __init__(self) -> None:
        self._listeners: set[Listener] = set()
        self._lock = threading.RLock()
        self._wake = threading.Event()
        self._answers: dict[str, tuple[str, str, float]] = {}  # status, detail, and when
        self._last_used = self._published = 0.0
        self._is_running = False

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        with self._lock:
            self._listeners.add(listener)
            if not self._is_running:
                self._is_running = True
                mappings.subscribe(self._changed)
                threading.Thread(target=self._run, daemon=True).start()
        self.touch()
        return lambda: self._listeners.discard(listener)

    def touch(self) -> None:
        """Someone is looking."""
        self._last_used = time.monotonic()
        self._wake.set()

    def exists(self, target: str) -> bool:
        """Asks the store now, and remembers the answer."""
        try:
            with timeouts.shared_deadline():
                found = store.exists(resolver.current_location(uris.absolute(target)))
        except FlyteNbError as error:
            self._answers[target] = "unreachable", str(error), time.time()
            raise
        self._answers[target] = "exists" if found else "missing", "", time.time()
        return found

    def table(self) -> ResolverTable:
        exact, prefixes = mappings.tables()
        return ResolverTable(
            rows=[
                self._row(Mapping(source=source, target=target, prefix=table is prefixes))
                for table in (exact, prefixes)
                for source, target in table.items()
            ],
            misses=[
                MissRow(uri=miss.uri, place=miss.place, why=miss.why, remedy=_mapping(miss.remedy))
                for miss in resolver.unresolved_misses()
            ],
        )

    def _row(self, mapping: Mapping) -> MappingRow:
        target = mapping["target"]
        if uris.is_local(target) and os.path.exists(uris.absolute(target)):
            return MappingRow(mapping=mapping, status="exists", detail="")
        if uris.is_local(target) and not mappings.find_match(target):
            return MappingRow(mapping=mapping, status="missing", detail="")
        status, detail, when = self._answers.get(target, ("not checked", "", time.time()))
        if time.time() - when > 4 * _BUCKET_SECONDS:
            detail = f"as of {time.strftime('%H:%M %Z', time.localtime(when))}"
        return MappingRow(mapping=mapping, status=status, detail=detail)

    def publish(self) -> None:
        with self._lock:
            table = self.table()
            for listener in list(self._listeners):
                listener(table)
            self._published = time.monotonic()

    def _changed(self) -> None:
        is_settled = time.monotonic() - self._published > _SETTLE_SECONDS
        if self._listeners and is_settled and not self._wake.is_set():
            self.publish()
        self.touch()

    def _run(self) -> None:
        while self._is_wanted():
            time.sleep(_SETTLE_SECONDS)
            self._wake.clear()
            started = time.thread_time()
            self.publish()
            rest = max(_DISK_SECONDS, _IDLE_SHARE * (time.thread_time() - started))
            if time.monotonic() - self._last_used < _IDLE_SECONDS and (due := self._due()):
                concurrently(self._ask, due)
                self.publish()
            self._wake.wait(rest)

    def _is_wanted(self) -> bool:
        with self._lock:
            self._is_running = bool(self._listeners)
            return self._is_running

    def _due(self) -> list[str]:
        far = [
            uri for uri in misses.noted() if not (uris.is_local(uri) or mappings.is_abstract(uri))
        ]
        targets = [t for t in mappings.targets() if not uris.is_local(t) or mappings.find_match(t)]
        return [
            uri
            for uri in dict.fromkeys([*targets[-_BUCKET_TARGETS:], *far])
            if not uris.is_warehouse(uri)
            and time.time() - self._answers.get(uri, ("", "", 0.0))[2] > _BUCKET_SECONDS
        ]

    def _ask(self, uri: str) -> None:
        with contextlib.suppress(FlyteNbError):
            if self.exists(uri):
                misses.note_present(uri)


def _mapping(remedy: resolver.Suggestion | None) -> Mapping | None:
    return remedy and Mapping(source=remedy.source, target=remedy.target, prefix=remedy.is_prefix)


_POLLER = _Poller()


class ResolverMap(QueryWidget):
    """A live, editable table of the resolver's mappings and recent misses.

    Example:
        >>> fnb.ResolverMap()  # as the last line of a cell
        ResolverMap()
    """

    _table = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(_component="resolver", _table=_POLLER.table())
        self._unsubscribe = _POLLER.subscribe(self._show)

    def _show(self, table: ResolverTable) -> None:
        self._table = dict(table)

    def _answer(self, request: Any) -> dict[str, Any]:
        try:
            return _perform(request)
        except FlyteNbError as error:
            return {"error": str(error)}
        finally:
            _POLLER.touch()

    def _static_view(self) -> Node:
        table = _POLLER.table()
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
            notes=[clipped(note, 600) for note in missed] or ([] if rows else [_EMPTY]),
        )

    def close(self) -> None:
        self._unsubscribe()
        super().close()


def _perform(request: Any) -> dict[str, Any]:
    match request:
        case {"op": "add", "source": str(source), "target": str(target), "prefix": is_prefix}:
            new, old = (
                Mapping(source=source, target=target, prefix=is_prefix),
                request.get("replaces"),
            )
            if typo := mappings.find_typo(source, target) or _clash(new, old):
                return {"error": typo.message, "field": typo.field}
            mappings.check(source, target)
            if old:
                mappings.remove(old["source"], is_prefix=old["prefix"])
            mappings.add(source, target, is_prefix=is_prefix)
        case {"op": "remove", "source": source, "prefix": is_prefix}:
            mappings.remove(source, is_prefix=is_prefix)
        case {"op": "export"}:
            return {"text": resolver.export_mappings()}
        case {"op": "import", "text": text}:
            before, count = mappings.tables(), resolver.import_mappings(text)
            tables = zip(before, mappings.tables(), strict=True)
            replaced = sum(len(old.items() - new.items()) for old, new in tables)
            return {"count": count} | ({"replaced": replaced} if replaced else {})
        case {"op": "exists", "target": target}:
            return {"exists": _POLLER.exists(target)}
        case {"op": "try", "uri": uri}:
            return _explain(uri)
        case _:
            raise InvalidArgumentError(f"unknown request {clipped(json.dumps(request))}")
    return {}


def _clash(new: Mapping, old: Mapping | None) -> mappings.Typo | None:
    """Another mapping than the one that is being edited would be lost."""
    source, is_prefix = new["source"], new["prefix"]
    is_own_kind = old is not None and old["prefix"] == is_prefix
    if old and is_own_kind and mappings.is_same_source(old["source"], source, is_prefix=is_prefix):
        return None
    taken = mappings.target_of(source, is_prefix=is_prefix)
    if taken is None or uris.absolute(taken) == uris.absolute(new["target"]):
        return None
    return mappings.Typo("source", f"this is mapped to {taken}; edit or remove that mapping")


def _explain(uri: str) -> dict[str, Any]:
    if match := resolver.find_match(uri):
        how = f"the prefix {match.source}" if match.is_prefix else "an exact mapping"
        with timeouts.shared_deadline():
            found = resolver.current_location(uri)
        if found == uri:
            return {"why": f"Matched by {how}, but read as it is: its data has not moved."}
        return {"resolved": found, "why": f"Matched by {how}."}
    if resolver.is_abstract(uri):
        return {"why": f"No mapping: {resolver.explain_miss(uri)}."}
    return {"why": "No mapping matches, so this URI is read as it is."}
