"""The root node of each kind of thing that can be shown."""

from typing import Any

from flyte_nb.errors import mismatch
from flyte_nb.handles import sdk_handles
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.literals.literals import Literals
from flyte_nb.runs.run import Action, Run
from flyte_nb.runs.subjects import reach_of, root_of
from flyte_nb.storage import access
from flyte_nb.view import outline, runs
from flyte_nb.view.actions import show_context
from flyte_nb.view.model import Node
from flyte_nb.view.types import describe_type
from flyte_nb.view.viewable import noting_failure
from flyte_nb.wire import pb
from flyte_nb.wire.sdk_objects import as_message


def view_of(thing: Any) -> Node:
    message = as_message(thing)
    if isinstance(message, pb.LiteralType):
        return describe_type(message)
    thing = sdk_handles.as_ours(thing)
    if isinstance(thing, DataFrame) and thing.val is not None:
        from flyte_nb.view.datasets import describe_in_memory

        node = Node(name="", path="", kind="dataset", type="DataFrame", preview="")
        with noting_failure(node):
            describe_in_memory(node, thing.val)
        return node
    root = runs.view_of(thing) if isinstance(thing, Run | Action) else root_of(thing)
    if root is None:
        raise mismatch("something that holds Literals", thing)
    with access.restricted_to(reach_of(thing) or access.named_by_user):
        node = outline.static_view(root)
    if isinstance(thing, Literals):
        show_context(node, thing)
    return node
