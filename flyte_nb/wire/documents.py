"""The contents of one literal file: named Literals, or a task's error."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from flyte_nb.wire import pb
from flyte_nb.wire.pb import Literal, shape_of

BARE_NAME = "o0"

Named = pb.Inputs | pb.Outputs


@dataclass(frozen=True)
class Document:
    """`message` is whole: order, context and fields unknown to this release are all in it."""

    message: Named = field(default_factory=pb.Inputs)
    error: pb.ErrorDocument | None = None
    # Text forms: whether `literals` was a map (Flyte 1) or a list, and the source tree, if that
    # has keys which the message cannot hold.
    keyed: bool | None = None
    source: dict[str, Any] | None = None

    @classmethod
    def of(cls, literals: Iterable[tuple[str, Literal]]) -> "Document":
        message = pb.Inputs()
        for name, literal in literals:
            message.literals.add(name=name).value.CopyFrom(literal)
        return cls(message)

    @property
    def literals(self) -> dict[str, Literal]:
        return {entry.name: entry.value for entry in self.message.literals}

    @property
    def context(self) -> dict[str, str]:
        """Flyte 2's ``custom_context``, which travels with a task's inputs."""
        return {pair.key: pair.value for pair in getattr(self.message, "context", ())}

    def with_context(self, context: Mapping[str, str]) -> "Document":
        """Without its `source`, which would still hold the old one."""
        message = copy.copy(self.message)
        message.ClearField("context")
        for key, value in context.items():
            message.context.add(key=key, value=value)  # type: ignore[union-attr]
        return replace(self, message=message, source=None)

    def with_literals(self, changed: Mapping[str, Literal]) -> "Document":
        message = copy.copy(self.message)
        for entry in message.literals:
            if entry.name in changed:
                entry.value.CopyFrom(changed[entry.name])
        artifacts = getattr(message, "produced_artifacts", [])
        for declared in [declared for declared in artifacts if declared.output in changed]:
            artifacts.remove(declared)  # it names a version of the old value
        return replace(self, message=message)


def check_literal(literal: Literal) -> None:
    """Raises `ValueError` unless a Literal, and the first of all it contains, holds a value.

    Protobuf parses much that was never a Literal; this tells them apart.
    """
    match shape_of(literal):
        case "":
            raise ValueError("a Literal holds no value")
        case "collection" if literal.collection.literals:
            check_literal(literal.collection.literals[0])
        case "map" if literal.map.literals:
            check_literal(next(iter(literal.map.literals.values())))
        case "union":
            check_literal(literal.scalar.union.value)


def check_named(message: Named) -> None:
    for entry in message.literals:
        if not entry.name:
            raise ValueError("a Literal has no name")
        check_literal(entry.value)
    if len({entry.name for entry in message.literals}) < len(message.literals):
        raise ValueError("two Literals have the same name")


def bare(literal: Literal) -> Document:
    check_literal(literal)
    return Document.of([(BARE_NAME, literal)])


def bare_binary(binary: pb.Binary) -> Document:
    literal = Literal()
    literal.scalar.binary.CopyFrom(binary)
    return bare(literal)
