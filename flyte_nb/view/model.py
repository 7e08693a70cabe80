"""The view model and the explorer's replies: bounded JSON whose values are already exact text.

``scripts/write_model.py`` writes the front end's ``model.ts`` from this. Saved notebooks hold a
`View`, so its keys are only ever added.
"""

from typing import Literal, NotRequired, TypedDict

VIEW_VERSION = 1
MIME_TYPE = "application/vnd.flyte-nb.literal+json"
PAGE_ROWS = 32
PAGE_COLUMNS = 64
PAGE_CHILDREN = 100
CHART_WIDTH = 600
CHART_HEIGHT = 100

Cell = str | None
# A label, the value's text, and where the bar starts and ends, in percent.
Bar = tuple[str, str, int, int]
Tone = Literal["good", "bad", "unsure"]
# A tone, "waiting", "reused" or "open"; a label; and where it starts and ends, in percent.
Period = tuple[str, str, float, float]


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
    isIndex: NotRequired[bool]  # which is not counted among the columns


class Table(TypedDict):
    columns: list[Column]
    columnCount: int
    rowCount: int | None
    shown: list[str]  # the columns of `rows`
    rows: list[list[Cell]]
    bare: NotRequired[bool]  # made for the view, so nothing is to be said of its columns


class Chart(TypedDict):
    title: str
    # SVG paths, in a box of CHART_WIDTH by CHART_HEIGHT.
    line: NotRequired[str]
    area: NotRequired[str]
    gaps: NotRequired[str]
    x: tuple[str, str]
    y: tuple[str, str]
    spark: str  # the same in a line of text


class Picture(TypedDict):
    uri: str  # of data; empty if the label says why there is none
    label: str
    crisp: bool  # its pixels are drawn large, and not blended


class Box(TypedDict):
    label: str
    name: str  # of its action; empty for a pile of actions
    path: str  # of a pile, that of the node which has its actions
    tone: Tone
    detail: str
    parent: NotRequired[int]  # the box that it is in, which comes before it
    unfolded: NotRequired[bool]  # present if boxes are in it
    count: NotRequired[int]  # of a map's elements, or of a pile's actions
    reused: NotRequired[bool]
    mark: NotRequired[Literal["cause", "stuck", "path"]]
    periods: NotRequired[list[Period]]


class Link(TypedDict):
    source: int  # both boxes have the same parent
    target: int
    label: str
    path: str  # of the value
    isGuess: NotRequired[bool]  # its only evidence is an equal value
    marked: NotRequired[bool]  # it leads to the cause


class Diagram(TypedDict):
    boxes: list[Box]
    links: list[Link]
    note: str  # how far the links can be trusted
    isPartial: bool  # reading every action may find more links
    started: NotRequired[str]
    seconds: NotRequired[float]  # the length of the timeline, if there is one


class Node(TypedDict):
    name: str
    path: str
    kind: str  # value, list, map, file, dir, dataset, pickle, array, run, error or unreadable
    type: str
    preview: str
    count: NotRequired[int]  # of all children, also those left out
    opens: NotRequired[bool]  # it has children, but counting them takes a read
    unfolded: NotRequired[bool]
    tone: NotRequired[Tone]
    children: NotRequired[list["Node"]]
    facts: NotRequired[list[tuple[str, str]]]
    notes: NotRequired[list[str]]
    text: NotRequired[str]
    table: NotRequired[Table]
    charts: NotRequired[list[Chart]]
    bars: NotRequired[list[Bar]]
    pictures: NotRequired[list[Picture]]
    diagram: NotRequired[Diagram]
    place: NotRequired[str]  # its path for people, where an action is called by its task
    needsFetch: NotRequired[bool]
    offers: NotRequired[list[tuple[str, str]]]  # a button's label, and the path that it chooses


class View(TypedDict):
    version: int
    root: Node


class Page(TypedDict):
    columns: list[str]
    rows: list[list[Cell]]
    numbers: list[int]
    total: int
    paths: NotRequired[list[str]]  # of what each row stands for
    marked: NotRequired[list[list[str]]]  # for each row, the columns whose cells stand out


class Gallery(TypedDict):
    pictures: list[Picture]
    steps: list[str]  # to each picture's file; in a reply, its whole path
    count: int


class Passage(TypedDict):
    text: str
    start: int
    end: int


class Detail(TypedDict):
    node: Node
    raw: NotRequired[str]
    literalType: NotRequired[str]
    text: NotRequired[str]
    gap: NotRequired[tuple[int, int]]  # the bytes between `text` and `ending`
    ending: NotRequired[str]
    html: NotRequired[str]
    gallery: NotRequired[Gallery]
    index: NotRequired[str]  # of the slice of an array that is in the table
    isSlice: NotRequired[bool]
    remark: NotRequired[str]
    members: NotRequired[list[Node]]
    page: NotRequired[Page]


class Opening(TypedDict):
    root: Node
    detail: Detail


class Children(TypedDict):
    children: list[Node]
    offset: int
    count: int


class Matches(TypedDict):
    matches: list[Node]
    seen: int
    done: bool
    capped: bool
    skipped: str  # what was not looked into


class Summary(TypedDict):
    rows: int
    nulls: int
    sampled: NotRequired[str]
    bins: NotRequired[list[int]]
    range: NotRequired[tuple[str, str]]
    edges: NotRequired[list[str]]
    distinct: NotRequired[int]
    top: NotRequired[list[tuple[str, int]]]
    values: NotRequired[list[str]]  # of `top`, uncut


class Row(TypedDict):
    fields: list[Node]


class WholeCell(TypedDict):
    text: Cell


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
    row: Row
    cell: WholeCell
    gallery: Gallery
    passage: Passage
    code: Code
    diagram: Diagram
    fetch: Done


class NodeRequest(TypedDict):
    path: NotRequired[str]  # the root, if left out


class GridQuery(TypedDict):
    sort: NotRequired[list[Sort]]
    filters: NotRequired[list[Filter]]
    search: NotRequired[str]


class ChildrenRequest(NodeRequest):
    offset: NotRequired[int]
    toward: NotRequired[str]  # a path; the page that leads to it is given


class SearchRequest(TypedDict):
    text: str
    resume: NotRequired[bool]


class RowsRequest(NodeRequest, GridQuery):
    columns: NotRequired[list[str]]
    offset: NotRequired[int]


class SummaryRequest(NodeRequest, GridQuery):
    column: str


class RowRequest(NodeRequest):
    number: int


class CellRequest(RowRequest):
    column: str


class GalleryRequest(NodeRequest):
    offset: NotRequired[int]


class PassageRequest(NodeRequest):
    start: int
    end: int
    backwards: NotRequired[bool]


class CodeRequest(NodeRequest, GridQuery):
    columns: NotRequired[list[str]]


# What a request holds beside its ``op``, by that.
class Requests(TypedDict):
    open: NodeRequest
    children: ChildrenRequest
    detail: NodeRequest
    search: SearchRequest
    rows: RowsRequest
    summary: SummaryRequest
    row: RowRequest
    cell: CellRequest
    gallery: GalleryRequest
    passage: PassageRequest
    code: CodeRequest
    diagram: NodeRequest
    fetch: NodeRequest
