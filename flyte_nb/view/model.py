"""The view model and the explorer's replies: bounded JSON whose values are already exact text.

``scripts/write_model.py`` writes the front end's ``model.ts`` from this. Saved notebooks hold a
`View`, so its keys are only ever added.
"""

from typing import Literal, NotRequired, TypedDict

VIEW_VERSION = 1
MIME_TYPE = "application/vnd.flyte-nb.literal+json"
PAGE_ROWS = 32
PAGE_COLUMNS = 64

Cell = str | None


class Column(TypedDict):
    name: str
    type: str
    kind: str  # number, text, time, bool or other
    kept: bool
    declared: NotRequired[str]
    mismatch: NotRequired[bool]
    nulls: NotRequired[int]
    min: NotRequired[str]
    max: NotRequired[str]
    bytes: NotRequired[int]


class Table(TypedDict):
    columns: list[Column]
    columnCount: int
    rowCount: int | None
    shown: list[str]  # the columns of `rows`
    rows: list[list[Cell]]
    bare: NotRequired[bool]  # made for the view, so nothing is to be said of its columns


class Node(TypedDict):
    name: str
    path: str
    kind: str  # value, list, map, file, dir, dataset, pickle, array, run, error or unreadable
    type: str
    preview: str
    count: NotRequired[int]  # of all children, also those left out
    opens: NotRequired[bool]  # it has children, but counting them takes a read
    unfolded: NotRequired[bool]
    tone: NotRequired[Literal["good", "bad", "unsure"]]
    children: NotRequired[list["Node"]]
    facts: NotRequired[list[tuple[str, str]]]
    notes: NotRequired[list[str]]
    text: NotRequired[str]
    table: NotRequired[Table]
    needsFetch: NotRequired[bool]


class View(TypedDict):
    version: int
    root: Node


class Page(TypedDict):
    columns: list[str]
    rows: list[list[Cell]]
    numbers: list[int]
    total: int
    paths: NotRequired[list[str]]  # of what each row stands for


class Detail(TypedDict):
    node: Node
    raw: NotRequired[str]
    literalType: NotRequired[str]
    text: NotRequired[str]
    image: NotRequired[str]
    remark: NotRequired[str]
    members: NotRequired[list[Node]]
    page: NotRequired[Page]


class Opening(TypedDict):
    root: Node
    detail: Detail


class Children(TypedDict):
    children: list[Node]
    count: int


class Matches(TypedDict):
    matches: list[Node]
    seen: int
    done: bool
    capped: bool


class Summary(TypedDict):
    rows: int
    nulls: int
    sampled: NotRequired[str]
    bins: NotRequired[list[int]]
    range: NotRequired[tuple[str, str]]
    top: NotRequired[list[tuple[str, int]]]


class Code(TypedDict):
    code: str


class Sort(TypedDict):
    column: str
    descending: bool


class Filter(TypedDict):
    column: str
    operator: str
    text: str


class Done(TypedDict):
    pass


class Refusal(TypedDict):
    error: str
    field: NotRequired[str]  # of the request, if one is at fault


# By a request's ``op``. Any request may get a `Refusal` instead.
class Replies(TypedDict):
    open: Opening
    children: Children
    detail: Detail
    search: Matches
    rows: Page
    summary: Summary
    code: Code
    fetch: Done
