"""Mappings that are surely mistyped, for the places where a person types one."""

import difflib
import re
from typing import NamedTuple

from flyte_nb.storage import mappings, uris

_BROKEN_SCHEME = re.compile(r"(flyte|s3|gs|gcs|abfss?|az|https?)(?::/?(?!/)|;?//)(.*)", re.DOTALL)


class Slip(NamedTuple):
    field: str  # "source" or "target"
    message: str


def slip_in(source: str, target: str) -> Slip | None:
    for field, text in (("source", source), ("target", target)):
        if message := _malformed(text, is_target=field == "target"):
            return Slip(field, message)
    if uris.absolute(source).rstrip("/") == uris.absolute(target).rstrip("/"):
        return Slip("target", "this is the URI itself; give the place where its data is now")
    if uris.is_local(source) and mappings.is_abstract(target) and not mappings.find_match(target):
        return Slip("source", "the flyte:// name comes first, and then where its data is")
    return None


def _malformed(text: str, *, is_target: bool) -> str | None:
    protocol = uris.protocol_of(text)
    if not text.strip():
        return "a URI or a path is needed"
    if text[0] == text[-1] and text[0] in "'\"":
        return "leave out the quotes"
    if protocol == "file" and (broken := _BROKEN_SCHEME.fullmatch(text)):
        return f"write {broken[1]}://{broken[2]}"
    if is_target and text.endswith("://") and protocol != "memory":
        return f"a bucket or a name must follow {text}"
    known = uris.known_protocols()
    # Data is often mapped away from a store that cannot be read here.
    meant = difflib.get_close_matches(protocol, known if is_target else ["flyte"], n=1)
    if protocol not in known and (meant or is_target):
        return f"{protocol}:// is unknown" + "".join(f"; write {name}://" for name in meant)
    return None
