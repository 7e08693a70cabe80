"""The view model: a bounded JSON tree whose values are already exact text.

``labextension/src/model.ts`` mirrors it. Saved notebooks hold it, so keys are only ever added.
"""

from typing import NotRequired, TypedDict

VERSION = 1
MIME_TYPE = "application/vnd.flyte-nb.literal+json"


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
    rows: list[list[str | None]]


class Node(TypedDict):
    name: str
    path: str
    kind: str  # value, list, map, file, dir, dataset, pickle, array, error or unreadable
    type: str
    preview: str
    count: NotRequired[int]  # of all children, also those left out
    children: NotRequired[list["Node"]]
    facts: NotRequired[list[tuple[str, str]]]
    notes: NotRequired[list[str]]
    text: NotRequired[str]
    table: NotRequired[Table]
    needsFetch: NotRequired[bool]


class View(TypedDict):
    version: int
    root: Node
