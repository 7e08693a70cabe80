"""The one query function behind the explorer, in a kernel and over HTTP."""

import itertools
import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flyte_nb.errors import FlyteNbError, InvalidArgumentError
from flyte_nb.paths import parse_path
from flyte_nb.storage import access, contents
from flyte_nb.storage.contents import Failure, Fields, Items, descend, open_node, settled
from flyte_nb.view import details, stored_data, tree
from flyte_nb.view.model import Node
from flyte_nb.view.search import Search
from flyte_nb.view.snippets import Origin, snippet
from flyte_nb.view.tree import Steps
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pickles import InlinePickle
from flyte_nb.wire.references import Reference
from flyte_nb.work.progress import without_progress

if TYPE_CHECKING:
    from flyte_nb.tables.paging import Pager

Request = dict[str, Any]
Reply = dict[str, Any]

PAGE_ROWS = 32
_CHILDREN = 100
_COLUMNS = 2000
_PAGE_COLUMNS = 64
_ENTRIES = 500
_FILTERS = 32


class Session:
    """Answers requests about one root, reading only what `policy` allows."""

    def __init__(
        self, root: contents.Node, policy: access.Policy | None, origin: Callable[[Steps], Origin]
    ) -> None:
        self.root = root
        self.policy = policy
        self._origin = origin
        self._lock = threading.Lock()
        self._pager: tuple[str, Pager] | None = None
        self._search: Search | None = None

    def answer(self, request: Any) -> Reply:
        """Never raises: a failure is a reply with an ``error``."""
        try:
            with self._lock, access.restricted_to(self.policy), without_progress():
                return self._dispatch(request)
        except FlyteNbError as error:
            return {"error": str(error)}
        except Exception as error:  # a view must outlive any data and any request
            logging.getLogger("flyte_nb").debug("query failed", exc_info=True)
            return {"error": f"{type(error).__name__}: {error}"[:300]}

    def _dispatch(self, request: Request) -> Reply:
        handlers = {
            "open": self._open,
            "children": self._children,
            "detail": self._detail,
            "search": self._find,
            "rows": self._rows,
            "summary": self._summary,
            "code": self._code,
        }
        if request.get("op") not in handlers:
            raise InvalidArgumentError(f"unknown request; one of {', '.join(handlers)} is needed")
        steps = tuple(parse_path(request.get("path", "")))
        return handlers[request["op"]](descend(self.root, steps), steps, request)

    def _open(self, source: contents.Node, steps: Steps, request: Request) -> Reply:
        """All that the first paint needs, so that it does not wait for a busy kernel."""
        root, _ = tree.describe(source, steps)
        if "count" in root:
            root["children"] = self._children(source, steps, {})["children"]
        children = root.get("children", [])
        failures = [child for child in children if child["kind"] == "error"]
        first = failures[0] if failures else children[0] if len(children) == 1 else root
        return {"root": root, "detail": self._dispatch({"op": "detail", "path": first["path"]})}

    def _children(self, source: contents.Node, steps: Steps, request: Request) -> Reply:
        content = open_node(source)
        if not isinstance(content, Items | Fields):
            return {"children": []}
        members = tree.members(content, max(0, int(request.get("offset", 0))))
        return {
            "children": [
                tree.describe(member, (*steps, step))[0]
                for step, member in itertools.islice(members, _CHILDREN)
            ]
        }

    def _detail(self, source: contents.Node, steps: Steps, request: Request) -> Reply:
        node, content = tree.describe(source, steps)
        reply: Reply = {"node": node, **details.protobuf_texts(source)}
        if isinstance(content, Reference):
            with stored_data.noting_failure(node):
                reply |= self._stored_detail(node, settled(content), steps)
        elif isinstance(content, Items | Fields):
            reply["members"] = self._children(source, steps, {})["children"]
        elif node["kind"] != "unreadable" and not isinstance(content, Failure | InlinePickle):
            reply |= details.whole_value(content)
        return reply

    def _stored_detail(self, node: Node, reference: Reference, steps: Steps) -> Reply:
        uri = stored_data.location(reference, steps)
        if reference.kind != "dataset":
            stored_data.look_at(node, reference, steps, _ENTRIES)
            is_readable_file = reference.kind == "file" and not node.get("notes")
            return details.file_preview(uri) if is_readable_file else {}
        from flyte_nb.view import datasets

        self._pager = None  # the data, or a mapping, may have changed
        pager = self._pager_of(reference, steps)
        datasets.describe_dataset(node, reference, pager.table, _COLUMNS, rows=0)
        kept = [column["name"] for column in node["table"]["columns"] if column["kept"]]
        return {"page": _page(pager, {"columns": kept[:_PAGE_COLUMNS]})}

    def _pager_of(self, reference: object, steps: Steps) -> "Pager":
        from flyte_nb.tables.paging import Pager
        from flyte_nb.view import datasets

        if not isinstance(reference, Reference) or reference.kind != "dataset":
            raise InvalidArgumentError("this is not a dataset")
        uri = stored_data.location(reference, steps)
        key = repr((uri, reference.format, reference.read_options))
        if self._pager is None or self._pager[0] != key:
            self._pager = key, Pager(datasets.open_reference(reference, uri, glance=False))
        return self._pager[1]

    def _find(self, source: contents.Node, steps: Steps, request: Request) -> Reply:
        text = str(request["text"])
        if not (request.get("resume") and self._search and self._search.text == text):
            self._search = Search(self.root, text)
        return self._search.advance()

    def _rows(self, source: contents.Node, steps: Steps, request: Request) -> Reply:
        return _page(self._pager_of(open_node(source), steps), request)

    def _summary(self, source: contents.Node, steps: Steps, request: Request) -> Reply:
        from flyte_nb.tables.summaries import summarise_column

        table = self._pager_of(open_node(source), steps).table
        return summarise_column(table, str(request["column"]))

    def _code(self, source: contents.Node, steps: Steps, request: Request) -> Reply:
        columns = None
        if request.get("columns"):
            from flyte_nb.view.datasets import declarable_type

            table = self._pager_of(open_node(source), steps).table
            schema = table.empty(request["columns"]).table.schema
            columns = {field.name: type_name(declarable_type(field.type)) for field in schema}
        return {"code": snippet(self._origin(steps), source, columns)}


def _page(pager: "Pager", request: Request) -> Reply:
    from flyte_nb.tables.filters import Filter
    from flyte_nb.tables.paging import Sort
    from flyte_nb.view.datasets import text_rows

    columns = list(map(str, request.get("columns", pager.table.schema.names)[:_PAGE_COLUMNS]))
    sort = request.get("sort")
    filters = tuple(
        Filter(str(rule["column"]), str(rule["operator"]), str(rule.get("text", "")))
        for rule in request.get("filters", [])[:_FILTERS]
    )
    page = pager.page(
        columns,
        max(0, int(request.get("offset", 0))),
        PAGE_ROWS,
        Sort(str(sort["column"]), bool(sort.get("descending"))) if sort else None,
        filters,
    )
    rows = text_rows(page.rows)
    return {"columns": columns, "rows": rows, "numbers": page.numbers, "total": page.total}
