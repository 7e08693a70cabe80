"""The one query function behind the explorer, in a kernel and over HTTP."""

import itertools
import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flyte_nb.errors import FlyteNbError, InvalidArgumentError
from flyte_nb.paths import Steps, parse_path
from flyte_nb.storage import access, resolver
from flyte_nb.tree import contents
from flyte_nb.tree.contents import Failure, Fields, Items, descend, open_node, settled
from flyte_nb.tree.references import Reference
from flyte_nb.view import details, outline, stored_data
from flyte_nb.view.model import Node
from flyte_nb.view.search import Search
from flyte_nb.view.snippets import Origin, snippet
from flyte_nb.wire.pickle_opcodes import InlinePickle
from flyte_nb.work.progress import without_progress
from flyte_nb.work.threads import concurrently

if TYPE_CHECKING:
    from flyte_nb.view.table_queries import OpenDataset

Request = dict[str, Any]
Reply = dict[str, Any]

_CHILDREN = 100
_ENTRIES = 500


class Session:
    """Answers requests about one root, reading only what `policy` allows."""

    def __init__(
        self,
        root: contents.Subtree,
        policy: access.Policy | None,
        origin: Callable[[Steps], Origin],
    ) -> None:
        self.root = root
        self.policy = policy
        self._origin = origin
        self._lock = threading.Lock()
        self._dataset: OpenDataset | None = None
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

    def _open(self, source: contents.Subtree, steps: Steps, request: Request) -> Reply:
        """All that the first paint needs, so that it does not wait for a busy kernel."""
        detail = self._detail(source, steps, request)
        root, children = outline.describe(source, steps)[0], detail.get("members", [])
        if "count" in root:
            root["children"] = children
        failures = [child for child in children if child["kind"] == "error"]
        if failures or len(children) == 1:
            detail = self._dispatch({"op": "detail", "path": (failures or children)[0]["path"]})
        return {"root": root, "detail": detail}

    def _children(self, source: contents.Subtree, steps: Steps, request: Request) -> Reply:
        content = open_node(source)
        if not isinstance(content, Items | Fields):
            return {"children": []}
        members = content.members(max(0, int(request.get("offset", 0))))
        described = [
            (*outline.describe(member, (*steps, step)), (*steps, step))
            for step, member in itertools.islice(members, _CHILDREN)
        ]
        stored = [entry for entry in described if isinstance(entry[1], Reference)]
        concurrently(lambda entry: stored_data.preview(*entry), stored[: outline.LOOKS])
        return {"children": [node for node, _, _ in described]}

    def _detail(self, source: contents.Subtree, steps: Steps, request: Request) -> Reply:
        node, content = outline.describe(source, steps)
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
        if reference.kind == "dataset":
            self._dataset = None  # the data, or a mapping, may have changed
            return {"page": self._opened(reference, steps).describe(node, reference)}
        uri = resolver.locate(reference.uri, steps)
        stored_data.look_at(node, reference, steps, _ENTRIES)
        is_readable_file = reference.kind == "file" and not node.get("notes")
        return details.file_preview(uri) if is_readable_file else {}

    def _opened(self, reference: object, steps: Steps) -> "OpenDataset":
        from flyte_nb.view.table_queries import OpenDataset

        if not isinstance(reference, Reference) or reference.kind != "dataset":
            raise InvalidArgumentError("this is not a dataset")
        uri = resolver.locate(reference.uri, steps)
        if self._dataset is None or not self._dataset.serves(reference, uri):
            self._dataset = OpenDataset(reference, uri)
        return self._dataset

    def _find(self, source: contents.Subtree, steps: Steps, request: Request) -> Reply:
        text = str(request["text"])
        if not (request.get("resume") and self._search and self._search.text == text):
            self._search = Search(self.root, text)
        return self._search.advance()

    def _rows(self, source: contents.Subtree, steps: Steps, request: Request) -> Reply:
        return self._opened(open_node(source), steps).page(request)

    def _summary(self, source: contents.Subtree, steps: Steps, request: Request) -> Reply:
        return self._opened(open_node(source), steps).summary(str(request["column"]))

    def _code(self, source: contents.Subtree, steps: Steps, request: Request) -> Reply:
        names = request.get("columns")
        columns = self._opened(open_node(source), steps).python_types(names) if names else None
        return {"code": snippet(self._origin(steps), source, columns)}
