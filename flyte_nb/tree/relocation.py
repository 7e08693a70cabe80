"""Visiting every reference in a Literal, to list it or to give it another URI."""

import copy
from collections.abc import Callable, Iterable, Iterator

from flyte_nb.errors import entry_point, placed
from flyte_nb.paths import Step, Steps
from flyte_nb.storage import resolver
from flyte_nb.tree.references import Reference, may_hold_references, reference_in, set_uri
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import Body, is_record, read_body, rewrite_body, without_hints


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


Relocate = Callable[[Reference, Steps], str]


def relocate(literal: Literal, new_uri: Relocate, path: Steps = ()) -> bool:
    """Give every reference the URI that `new_uri` answers, in place. True if any changed."""
    changed = False
    for place, part in nested_literals(literal, path):
        packed = part.scalar.binary.value
        if packed and not (part.metadata or may_hold_references(packed)):
            continue
        if reference := reference_in(part):
            changed |= _redirect(part, reference, new_uri, place)
        elif is_record(part) and _relocate_body(body := read_body(part), new_uri, place):
            rewrite_body(body, part)
            changed = True
    return changed


def _relocate_body(node: Body, new_uri: Relocate, path: Steps) -> bool:
    plain = without_hints(node)
    if isinstance(plain, Literal):
        return relocate(plain, new_uri, path)
    if not isinstance(plain, dict | list):
        return False
    if reference := reference_in(node):
        return _redirect(node, reference, new_uri, path)
    members = plain.items() if isinstance(plain, dict) else enumerate(plain)
    changes = [_relocate_body(v, new_uri, (*path, without_hints(k))) for k, v in members]
    return any(changes)


def _redirect(node: Literal | Body, reference: Reference, new_uri: Relocate, path: Steps) -> bool:
    with placed(*path):
        uri = new_uri(reference, path)
    if uri != reference.uri:
        set_uri(node, uri)
    return uri != reference.uri


def references_in(literal: Literal, path: Steps = ()) -> list[tuple[Reference, Steps]]:
    found = []

    def collect(reference: Reference, place: Steps) -> str:
        found.append((reference, place))
        return reference.uri

    relocate(literal, collect, path)
    return found


@entry_point
def modify_literal_uris(lit: Literal) -> None:
    """Replace the mapped URIs in a Literal, inside records too. In place, and all or nothing.

    Example:
        >>> literal = fnb.to_literal(fnb.File("flyte://data/log.txt"))  # doctest: +SKIP
        >>> fnb.RemoteFSPathResolver.add_mapping("flyte://data", "s3://fish")  # doctest: +SKIP
        >>> fnb.modify_literal_uris(literal)  # doctest: +SKIP
    """
    draft = copy.copy(lit)
    if relocate(draft, lambda reference, path: resolver.resolve(reference.uri, path)):
        lit.CopyFrom(draft)
