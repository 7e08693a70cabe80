"""Display hooks. They are registered by name, so that no SDK is imported for their sake."""

from typing import Any

from google.protobuf import text_format
from google.protobuf.message import Message

from flyte_nb.concurrency.progress import without_progress
from flyte_nb.displayable import Report
from flyte_nb.runs.listing import Runs
from flyte_nb.storage import uris
from flyte_nb.view.bundles import Bundle, bundle_of, fits
from flyte_nb.view.model import Node
from flyte_nb.view.subjects import view_of
from flyte_nb.wire.sdk_objects import local_outputs
from flyte_nb.wording import clipped

_SHOWN = {
    "flyteidl2.core.literals_pb2": ("Literal", "LiteralMap"),
    "flyteidl2.core.types_pb2": ("LiteralType",),
    "flyteidl2.core.execution_pb2": ("ErrorDocument",),
    "flyteidl2.task.common_pb2": ("Inputs", "Outputs"),
    "flyteidl.core.literals_pb2": ("Literal", "LiteralMap"),
    "flyteidl.core.types_pb2": ("LiteralType",),
    "flyteidl.core.errors_pb2": ("ErrorDocument",),
    "flytekit.models.literals": ("Literal", "LiteralMap"),
    "flytekit.models.types": ("LiteralType",),
    "flytekit.models.core.errors": ("ErrorDocument",),
    "flytekit.core.type_engine": ("LiteralsResolver",),
    "flyte.remote._action": ("ActionInputs", "ActionOutputs"),
}
_CLASSES = [(module, name) for module, names in _SHOWN.items() for name in names]
_MESSAGE_BYTES = 50_000


def show(thing: Any) -> Any:
    """A bundle, or None to leave it to IPython. In Colab a widget's comes with its metadata."""
    if isinstance(thing, Report):
        # Each registers its views.
        from flyte_nb.view import diffs, explanations, reports, shrunk  # noqa: F401

        return reports.report_bundle(thing)
    if isinstance(thing, Runs):  # live, so that a click can open a run
        from flyte_nb.notebook.explorer import explore

        return explore(thing)._repr_mimebundle_()
    if local_outputs(thing):  # plain values, which show themselves
        return None
    try:
        with without_progress():
            return bundle_of(view_of(thing))
    except Exception as error:  # looking at something must never be what fails
        cause = clipped(f"cannot be shown: {type(error).__name__}: {error}", 400)
        kind = type(thing).__name__
        return bundle_of(Node(name="", path="", kind="unreadable", type=kind, preview=cause))


def _hook(thing: Any) -> Any:
    bundle = show(thing)
    if bundle and isinstance(thing, Message) and not _is_in_a_terminal():
        return _parseable(bundle, thing)
    return bundle


def _is_in_a_terminal() -> bool:
    from IPython import get_ipython

    return any(cls.__name__ == "TerminalInteractiveShell" for cls in type(get_ipython()).__mro__)


def _parseable(bundle: Bundle, message: Message) -> Bundle:
    """Tools read a message back from its plain text, so there the view is a comment above it."""
    # This is how a papermill task returns its outputs, which must be whole at any size.
    is_needed = message.DESCRIPTOR.full_name == "flyteidl.core.LiteralMap"
    if not is_needed and message.ByteSize() > _MESSAGE_BYTES:
        return bundle
    text = text_format.MessageToString(message, as_utf8=False)
    comment = "".join(f"# {line}".rstrip() + "\n" for line in bundle["text/plain"].splitlines())
    parseable = {**bundle, "text/plain": comment + text}
    return parseable if is_needed or (fits(parseable) and uris.redacted(text) == text) else bundle


def register(formatter: Any) -> None:
    for module, name in _CLASSES:
        formatter.for_type_by_name(module, name, _hook)


def unregister(formatter: Any) -> None:
    # IPython moves a hook from the first table to the second once it has met the class.
    for hooks in (formatter.deferred_printers, formatter.type_printers):
        for key in [key for key, hook in hooks.items() if hook is _hook]:
            del hooks[key]
