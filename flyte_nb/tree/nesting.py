"""The Literals inside a Literal, as they are stored: nothing is fetched or unpacked."""

from collections.abc import Iterable, Iterator

from flyte_nb.paths import Step, Steps
from flyte_nb.wire.pb import Literal


def nested_literals(literal: Literal, path: Steps = ()) -> Iterator[tuple[Steps, Literal]]:
    """A Literal and all in it, but for the members that are primitives without hints."""
    yield path, literal
    members: Iterable[tuple[Step, Literal]]
    match literal.WhichOneof("value"):
        case "collection":
            members = enumerate(literal.collection.literals)
        case "map":
            members = literal.map.literals.items()
        case _:
            if literal.scalar.HasField("union"):
                yield from nested_literals(literal.scalar.union.value, path)
            return
    for step, member in members:
        if not member.scalar.HasField("primitive") or member.metadata:
            yield from nested_literals(member, (*path, step))
