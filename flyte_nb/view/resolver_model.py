"""The resolver map's state and replies. ``scripts/write_model.py`` writes their TypeScript."""

from typing import NotRequired, TypedDict


class Mapping(TypedDict):
    source: str
    target: str
    prefix: bool


class MappingRow(TypedDict):
    mapping: Mapping
    status: str  # "exists", "missing", "unreachable" or "not checked"
    detail: str


class MissRow(TypedDict):
    uri: str
    place: str
    why: str
    remedy: Mapping | None


class ResolverTable(TypedDict):
    rows: list[MappingRow]
    misses: list[MissRow]


class Exported(TypedDict):
    text: str


class Imported(TypedDict):
    count: int
    replaced: NotRequired[int]  # of the mappings that were there


class Existence(TypedDict):
    exists: bool


class Resolution(TypedDict):
    resolved: NotRequired[str]
    why: str


class Changed(TypedDict):
    pass


ResolverReplies = TypedDict(
    "ResolverReplies",
    {
        "add": Changed,
        "remove": Changed,
        "export": Exported,
        "import": Imported,
        "exists": Existence,
        "try": Resolution,
    },
)


class AddRequest(Mapping):
    replaces: NotRequired[Mapping]


class TextRequest(TypedDict):
    text: str


class ExistsRequest(TypedDict):
    target: str


class TryRequest(TypedDict):
    uri: str


# What a request holds beside its ``op``, by that.
ResolverRequests = TypedDict(
    "ResolverRequests",
    {
        "add": AddRequest,
        "remove": Mapping,
        "export": Changed,
        "import": TextRequest,
        "exists": ExistsRequest,
        "try": TryRequest,
    },
)
