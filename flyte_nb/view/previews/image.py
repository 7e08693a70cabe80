"""Images, as thumbnails. No stored byte reaches the browser: Pillow draws each one anew."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.inert.spans import Stream, TooLargeError
from flyte_nb.view import charts
from flyte_nb.view.model import Node, Picture
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.viewable import add_note
from flyte_nb.view.wording import size_text
from flyte_nb.wire.blob_formats import IMAGE_FORMAT

if TYPE_CHECKING:
    from PIL import Image

# Pillow knows more, but opens some of them by running another program.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "ICO", "PPM")
# At a glance, and in the explorer.
_FILE_BYTES = (32_000_000, 256_000_000)
_PIXELS = (25_000_000, 80_000_000)
_THUMBNAILS = ((320, 12_000), (1600, 1_500_000))  # the longer side, and the bytes


class ImagePreview(Preview):
    labels = (IMAGE_FORMAT.lower(), "jpg", "tif", "pgm", *map(str.lower, _FORMATS))
    media_types = ("image/",)

    def __init__(self, content: Content, closely: bool) -> None:
        from PIL import Image

        self._content, self._closely = content, closely
        with _decoding():
            image = Image.open(cast(Any, Stream(content.span)), formats=_FORMATS)
        self._image = image
        self._summary = f"{image.format} {image.width:,} × {image.height:,} {image.mode}"

    def describe(self, node: Node) -> None:
        node["preview"] = self._summary

    def look(self, node: Node, closely: bool) -> None:
        mode = self._image.mode
        node["pictures"] = [self.thumbnail("", *_THUMBNAILS[closely])]
        if _is_deep(mode):
            add_note(node, "Its least value is drawn black, and its greatest white.")

    def thumbnail(self, label: str, side: int, limit: int) -> Picture:
        from PIL import ImageOps

        from flyte_nb.view.pictures import picture_of

        image, closely = self._image, self._closely
        with _decoding():
            image.draft(None, (side, side))  # a JPEG is then unpacked only in part
            if image.width * image.height > _PIXELS[closely]:
                raise TooLargeError(f"this view draws images of up to {_PIXELS[closely]:,} pixels")
            if self._content.raw.size > _FILE_BYTES[closely]:
                raise TooLargeError(
                    f"this view draws images of up to {size_text(_FILE_BYTES[closely])}"
                )
            small = _in_eight_bits(image, side)
            small.thumbnail((side, side))
            small = ImageOps.exif_transpose(small) or small
            return picture_of(small, label, limit, crisp=max(image.size) <= 64)


def _is_deep(mode: str) -> bool:
    return mode[0] in "IF"


def _in_eight_bits(image: "Image.Image", side: int) -> "Image.Image":
    from PIL import Image

    if not _is_deep(image.mode):
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    step = max(1, max(image.size) // side)
    values = np.asarray(image)[::step, ::step]
    finite = values[np.isfinite(values)]
    greys = charts.shares(values, finite.min(), finite.max()) if len(finite) else values
    return Image.fromarray((np.nan_to_num(greys).clip(0, 1) * 255).astype("u1"))


@contextmanager
def _decoding() -> Iterator[None]:
    from PIL import Image, UnidentifiedImageError

    try:
        yield
    except FlyteNbError:
        raise
    except UnidentifiedImageError:
        raise UnreadableDataError("it is no image of a kind that can be drawn") from None
    except Image.DecompressionBombError:
        raise UnreadableDataError("the image has too many pixels to be unpacked") from None
    except Exception as error:  # each decoder has errors of its own
        raise UnreadableDataError(f"the image is damaged: {error}") from None
