"""Which of an old container's members each new member must be like, and what may not change."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from flyte_nb.errors import TypeTransformerFailedError, unknown_name
from flyte_nb.tree.contents import Fields, Items, Subtree
from flyte_nb.tree.types import type_of
from flyte_nb.wire.naming import type_name
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import without_hints
from flyte_nb.work.notes import note_loss

_MODELS_TO_TRY = 50

# By index or key: the old members to try as a model, best first, and the new member.
Pairs = dict[Any, tuple[list[Subtree], Any]]


def pair_alike(old: Iterable[Subtree], members: Mapping[Any, Any]) -> Pairs:
    """For a list or a map, in which any old member may stand for any new one."""
    kinds = _one_of_each(old)
    none = [kinds.pop("None")] if "None" in kinds else []
    others = list(kinds.values())
    return {
        step: ((none or others) if item is None else (others or none), item)
        for step, item in members.items()
    }


def pair_items(old: Items, items: list[Any], value: object, *, is_fixed: bool) -> Pairs:
    """Inside a record a tuple of a fixed length looks just like a list."""
    is_mixed = len(_one_of_each(old.nodes).keys() - {"None"}) > 1
    may_be_fixed = isinstance(value, tuple) or is_mixed
    if len(items) == len(old.nodes):
        if is_fixed or isinstance(value, tuple):
            return {n: ([old.nodes[n]], item) for n, item in enumerate(items)}
    elif is_fixed or (old.role == "list" and is_mixed and isinstance(value, tuple)):
        raise TypeTransformerFailedError(f"expected {len(old.nodes)} items, found {len(items)}")
    elif old.role == "list" and may_be_fixed:
        doubt(f"its length was {len(old.nodes)}, which a tuple's type may fix")
    return pair_alike(old.nodes, dict(enumerate(items)))


def pair_fields(old: Fields, value: Mapping[Any, Any], *, is_record: bool = False) -> Pairs:
    """Inside a record a nested one looks just like a dict, whose values would all be alike."""
    is_record = is_record or len(_one_of_each(old.nodes.values())) > 1
    if is_record and (added := [key for key in value if key not in old.nodes]):
        raise unknown_name("field", added[0], old.nodes)
    if lost := [key for key in old.nodes if isinstance(key, str) and key not in value]:
        if is_record or old.role == "record":
            raise TypeTransformerFailedError(f"expected a field {lost[0]!r}, which is missing")
        doubt(f"it had a key {lost[0]!r}, which a dataclass would need")
    pairs = pair_alike(old.nodes.values(), value)
    return pairs | {key: ([old.nodes[key]], value[key]) for key in value if key in old.nodes}


def doubt(cause: str) -> None:
    note_loss(f"{cause}; pass python_type= to say that this is meant")


def _one_of_each(nodes: Iterable[Subtree]) -> dict[str, Subtree]:
    return {_kind(node): node for node in itertools.islice(nodes, _MODELS_TO_TRY)}


def _kind(node: Subtree) -> str:
    plain = without_hints(node)
    if isinstance(plain, Literal):
        return type_name(type_of(plain))
    return "None" if plain is None else type(plain).__name__
