"""Visiting every reference in a Literal, to list it or to give it another URI."""

from collections.abc import Callable

from flyte_nb.errors import entry_point, placed
from flyte_nb.paths import Steps
from flyte_nb.storage import resolver
from flyte_nb.tree.references import Reference, reference_in
from flyte_nb.wire.pb import Literal, shape_of
from flyte_nb.wire.records import Body, is_record, read_body, rewrite_body, without_hints

Relocate = Callable[[Reference, Steps], str]


def relocate(literal: Literal, new_uri: Relocate, path: Steps = ()) -> None:
    """Give every reference, inside records too, the URI that `new_uri` answers. In place."""
    shape = shape_of(literal)
    if reference := reference_in(literal):
        uri = _ask(new_uri, reference, path)
        if shape == "generic":
            literal.scalar.generic["pickle_file"] = uri
        else:
            getattr(literal if shape == "offloaded_metadata" else literal.scalar, shape).uri = uri
    elif shape == "collection":
        for index, item in enumerate(literal.collection.literals):
            if not item.scalar.HasField("primitive"):
                relocate(item, new_uri, (*path, index))
    elif shape == "map":
        for key, item in literal.map.literals.items():
            relocate(item, new_uri, (*path, key))
    elif shape == "union":
        relocate(literal.scalar.union.value, new_uri, path)
    elif is_record(literal) and _relocate_body(body := read_body(literal), new_uri, path):
        rewrite_body(body, literal)


def _relocate_body(node: Body, new_uri: Relocate, path: Steps) -> bool:
    """Edits a body in place and says whether anything changed."""
    plain = without_hints(node)
    if isinstance(plain, Literal):
        before = plain.SerializeToString(deterministic=True)
        relocate(plain, new_uri, path)
        return bool(plain.SerializeToString(deterministic=True) != before)
    if not isinstance(plain, dict | list):
        return False
    if reference := reference_in(node):
        assert isinstance(plain, dict)
        uri = plain["uri" if "uri" in plain else "path"] = _ask(new_uri, reference, path)
        return uri != reference.uri
    members = plain.items() if isinstance(plain, dict) else enumerate(plain)
    changes = [_relocate_body(v, new_uri, (*path, without_hints(k))) for k, v in members]
    return any(changes)


def _ask(new_uri: Relocate, reference: Reference, path: Steps) -> str:
    with placed(*path):
        return new_uri(reference, path)


def references_in(literal: Literal, path: Steps = ()) -> list[tuple[Reference, Steps]]:
    found = []

    def collect(reference: Reference, place: Steps) -> str:
        found.append((reference, place))
        return reference.uri

    relocate(literal, collect, path)
    return found


@entry_point
def modify_literal_uris(lit: Literal) -> None:
    """Replace the mapped URIs in a Literal, inside records too. In place, and all or nothing."""

    def resolved(reference: Reference, path: Steps) -> str:
        return resolver.resolve(reference.uri, path)

    draft = Literal()
    draft.CopyFrom(lit)
    relocate(draft, resolved)
    lit.CopyFrom(draft)
