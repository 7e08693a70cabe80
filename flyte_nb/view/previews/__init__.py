"""What is inside a file, a list or a folder. Importing this imports numpy.

A new kind of file is a `Preview` in a module of its own, and a line in `PREVIEWS`.
"""

import filetype

from flyte_nb.readers import compression
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.previews.documents import (
    JsonPreview,
    LiteralFilePreview,
    ReportPreview,
    TextPreview,
    YamlPreview,
)
from flyte_nb.view.previews.folder import TarPreview, ZipPreview
from flyte_nb.view.previews.image import ImagePreview
from flyte_nb.view.previews.pickles import PicklePreview
from flyte_nb.view.previews.table import TablePreview

# The first that fits wins. Asking the last one imports pyarrow.
PREVIEWS: list[type[Preview]] = [
    PicklePreview,
    ImagePreview,
    ReportPreview,
    JsonPreview,
    YamlPreview,
    LiteralFilePreview,
    ZipPreview,
    TarPreview,
    TextPreview,
    TablePreview,
]


def expected(name: str, stated_format: str) -> type[Preview] | None:
    """By the format that the Literal states, then by the name. Nothing is read."""
    for label in filter(None, [stated_format, compression.plain_suffix(name)]):
        if found := next((kind for kind in PREVIEWS if kind.is_called(label.lower())), None):
            return found
    return None


def recognised(content: Content) -> type[Preview]:
    if found := expected(content.name, content.format):
        return found
    media_type = filetype.guess_mime(content.head) if content.head else None
    fitting = (kind for kind in PREVIEWS if kind.begins(content.head, media_type or ""))
    return next(fitting, TextPreview)
