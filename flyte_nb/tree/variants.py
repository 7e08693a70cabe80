"""Which variant of a union a value is, where its content alone does not show that."""

import re

from flyte_nb.tree.contents import Subtree, fetch_offloaded
from flyte_nb.wire.hints import hints_of
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.records import BODY_SCALARS, Body, Hinted, with_hints, without_hints

# A record has no tags: these hints mark a value that its type would otherwise read as another.
_TELLING_HINTS = ("variant", "class", "member", "choice")
_UNMARKED = "the first variant that fits"
_UNASKED = "maybe"  # beside a variant that was named without knowing whether there is a union
_SEQUENCES = ("list", "tuple", "set", "frozenset")  # all are a list in a record
# Their values show what they are, and the SDKs name their types differently.
_EVIDENT = re.compile(r"\b(File|Dir|DataFrame|pickle|ndarray|record)\b|\?")


def differing_variants(a: Subtree, b: Subtree) -> tuple[str, str] | None:
    """The names of two nodes' variants, if both say and they are not the same."""
    is_doubtful = any(isinstance(node, Hinted) and _UNASKED in node.hints for node in (a, b))
    for before, after in zip(_variant_names(a), _variant_names(b), strict=True):
        if (
            before
            and after
            and before != after
            and not (is_doubtful and _UNMARKED in (before, after))
        ):
            return before, after
    return None


def _variant_names(node: Subtree) -> tuple[str, str, str]:
    """As a field's hint, a Literal's type and a Literal's hint have it; empty where none says."""
    hints = node.hints if isinstance(node, Hinted) else {}
    in_record = next(filter(None, map(hints.get, _TELLING_HINTS)), "")
    if not isinstance(plain := without_hints(node), Literal):
        return str(in_record or _UNMARKED), "", ""
    literal = fetch_offloaded(plain)
    stated = _stated_name(literal.scalar.union.type)
    return str(in_record), stated, str(hints_of(literal).get("variant", ""))


def _stated_name(stated: LiteralType) -> str:
    name = "date" if stated.structure.tag == "date" else type_name(stated)
    return "" if _EVIDENT.search(name) else name


def as_variant_like(old: Body, new: Body, cls: type, *, is_record: bool) -> Body:
    """A field may be a union without showing it, so what is put there may name its class."""
    hints = old.hints if isinstance(old, Hinted) else {}
    is_leaf = not isinstance(without_hints(new), dict | list)
    if is_record or (is_leaf and ("variant" in hints or cls not in BODY_SCALARS)):
        return with_hints(new, {"variant": cls.__name__, _UNASKED: True})
    named = str(hints.get("variant")).partition("[")[0]
    is_other_sequence = named != cls.__name__ and named in _SEQUENCES
    is_alike = type(without_hints(old)) is type(without_hints(new)) and not is_other_sequence
    kept = {name: hints[name] for name in ("variant", _UNASKED) if name in hints and is_alike}
    return with_hints(new, kept) if kept else new
