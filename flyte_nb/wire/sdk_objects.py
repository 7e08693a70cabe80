"""Both SDKs' wrappers and flyteidl's messages as ours, recognised without importing either."""

from typing import Any

from google.protobuf.message import Message

from flyte_nb.values.introspection import packages_behind
from flyte_nb.wire import pb
from flyte_nb.wire.documents import Document, bare, bare_binary

_OURS: dict[str, type[Message]] = {
    cls.DESCRIPTOR.name: cls
    for cls in (
        pb.Literal,
        pb.LiteralMap,
        pb.LiteralType,
        pb.Binary,
        pb.ErrorDocument,
        pb.Inputs,
        pb.Outputs,
    )
}


def as_message(thing: Any) -> Message | None:
    """The flyteidl2 message that an object is or wraps, if it is about Literals at all."""
    if isinstance(thing, Message):
        ours = _OURS.get(thing.DESCRIPTOR.name)
        if ours is None or not thing.DESCRIPTOR.full_name.startswith("flyteidl"):
            return None
        # The generations share their field numbers.
        return thing if isinstance(thing, ours) else ours.FromString(thing.SerializeToString())
    sdks = packages_behind(thing)
    if "flyte" in sdks:
        return None if local_outputs(thing) else as_message(getattr(thing, "pb2", None))
    if "flytekit" not in sdks:
        return None
    if type(thing).__name__ == "LiteralsResolver":
        return Document.of((n, as_literal(v)) for n, v in thing.literals.items()).message
    return as_message(thing.to_flyte_idl()) if hasattr(thing, "to_flyte_idl") else None


def local_outputs(thing: Any) -> dict[str, Any]:
    """The values in flyte's outputs of a local run, which leaves their message empty."""
    is_outputs = type(thing).__name__ == "ActionOutputs" and "flyte" in packages_behind(thing)
    return dict(thing.named_outputs) if is_outputs and not thing.pb2.literals else {}


def as_literal(thing: object) -> Any:
    """The Literal that an object is or wraps, else None."""
    message = as_message(thing)
    return message if isinstance(message, pb.Literal) else None


def as_document(thing: object) -> Document | None:
    match message := as_message(thing):
        case pb.Inputs() | pb.Outputs():
            return Document(message).with_literals({})
        case pb.LiteralMap():
            return Document.of(sorted(message.literals.items()))
        case pb.ErrorDocument():
            return Document(error=message)
        case pb.Literal():
            return bare(message)
        case pb.Binary():
            return bare_binary(message)
    return None
