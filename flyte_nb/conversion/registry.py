"""Picks the codec for a type hint, and remembers it."""

import sys
from collections.abc import Callable, Hashable
from typing import Any

from flyte_nb.conversion.annotations import TypeHint, cache_key
from flyte_nb.conversion.codec import Codec, Site
from flyte_nb.conversion.transformers import TypeTransformer
from flyte_nb.storage import settings
from flyte_nb.wire.targets import TARGETS

Predicate = Callable[[TypeHint], bool]
Factory = Callable[[TypeHint, Site], Codec]

# Tried in order; `codecs` fills it.
rules: list[tuple[Predicate, Factory]] = []
transformers: dict[Any, TypeTransformer[Any]] = {}
# A codec holds its classes, so no weak key could free them. Compiling again is cheap.
_MOST_COMPILED = 500
_compiled: dict[Hashable, Codec] = {}
_assumptions: dict[Hashable, Callable[[], bool]] = {}


def compile_codec(hint: TypeHint, site: Site) -> Codec:
    watch(hint.origin)
    return next(factory for applies, factory in rules if applies(hint))(hint, site)


def codec_for(annotation: Any, target: str | None = None) -> Codec:
    target = target or settings.current().target
    key = (target, cache_key(annotation))
    if _assumptions and not all(holds() for holds in list(_assumptions.values())):
        forget_codecs()
    try:
        codec = _compiled.get(key)
    except TypeError:  # Annotated metadata may be unhashable, and may change
        return compile_codec(TypeHint.of(annotation), Site(TARGETS[target]))
    if codec is None:
        if len(_compiled) >= _MOST_COMPILED:
            forget_codecs()
        codec = _compiled[key] = compile_codec(TypeHint.of(annotation), Site(TARGETS[target]))
    return codec


def transformer_for(hint: TypeHint) -> TypeTransformer[Any] | None:
    """The user's transformer for a type: in its annotation, or registered for it or a base."""
    annotated = (extra for extra in hint.extras if isinstance(extra, TypeTransformer))
    # A bool is no int here, and a datetime no date.
    is_standard = getattr(hint.origin, "__module__", "") in ("builtins", "datetime")
    candidates = [hint.origin] if is_standard else getattr(hint.origin, "__mro__", ())
    exact = (t for registered, t in transformers.items() if registered == hint.bare)
    inherited = (transformers[cls] for cls in candidates if cls in transformers)
    return next(annotated, None) or next(exact, None) or next(inherited, None)


def assume(subject: Hashable, holds: Callable[[], bool]) -> None:
    """Codecs are compiled again once something that one was built on no longer holds."""
    _assumptions.setdefault(subject, holds)


def watch(cls: Any) -> None:
    """Once a class's cell is run again, its name means a new class, and the old one can go."""
    if isinstance(cls, type) and _is_current(cls):
        assume(cls, lambda: _is_current(cls))


def _is_current(cls: type) -> bool:
    return vars(sys.modules["__main__"]).get(cls.__name__) is cls


def forget_codecs() -> None:
    _compiled.clear()
    _assumptions.clear()
