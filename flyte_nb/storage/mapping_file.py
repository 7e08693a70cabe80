"""The resolver's mappings as a JSON document."""

import json

from flyte_nb.errors import InvalidArgumentError
from flyte_nb.storage import mappings

VERSION = 1


def export_mappings() -> str:
    exact, prefixes = mappings.tables()
    return json.dumps({"version": VERSION, "exact": exact, "prefix": prefixes}, indent=2) + "\n"


def import_mappings(text: str) -> int:
    """Adds an export's mappings, or a plain object of exact ones: all of them or none."""
    try:
        document = json.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise InvalidArgumentError(f"this is not JSON: {error}") from None
    if isinstance(document, dict) and not document.keys() & {"version", "exact", "prefix"}:
        document = {"exact": document}
    if not isinstance(document, dict) or document.get("version", VERSION) != VERSION:
        raise InvalidArgumentError(f"expected mappings of version {VERSION}, as Export writes them")
    exact, prefixes = document.get("exact", {}), document.get("prefix", {})
    if not (isinstance(exact, dict) and isinstance(prefixes, dict)):
        raise InvalidArgumentError('"exact" and "prefix" must each map URIs to paths')
    for source, target in (*exact.items(), *prefixes.items()):
        mappings.check(source, target)
    for source, target in exact.items():
        mappings.add(source, target, is_prefix=False)
    for source, target in prefixes.items():
        mappings.add(source, target, is_prefix=True)
    return len(exact) + len(prefixes)
