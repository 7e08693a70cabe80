"""Images, as thumbnails. No stored byte reaches the browser: Pillow draws each one anew."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.readers.byte_sources import Stream, TooLargeError
from flyte_nb.view import charts
from flyte_nb.view.model import Node, Picture
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.viewable import add_note
from flyte_nb.wire.targets import IMAGE_FORMAT
from flyte_nb.wording import size_text

if TYPE_CHECKING:
    from PIL import Image

# Pillow knows more, but opens some of them by running another program.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "ICO", "PPM")
# At a glance, and in the explorer.
_FILE_BYTES = (32_000_000, 256_000_000)
_PIXELS = (25_000_000, 80_000_000)
_THUMBNAILS = ((320, 12_000), (1600, 1_500_000))  # the longer side, and the bytes
_LONGEST_SIDE = 2**16  # a row costs memory however short it is
# A file may unpack to this many bytes, or to this many times its own.
_ALWAYS_UNPACKED, _PLAUSIBLE_RATIO = 68_000_000, 200
_COPIES = {"WEBP": 4, "TIFF": 3}  # of all pixels, that a decoder holds
_ORIENTATION = 0x0112
_STRIP_PIXELS = 2**19
_REDUCED_PIXELS = 3_000_000
_LARGE_BYTES = 16_000_000
# One at a time and on one thread, since malloc keeps freed memory for the thread that had it.
_large_images = ThreadPoolExecutor(1)


class ImagePreview(Preview):
    labels = (IMAGE_FORMAT.lower(), "jpg", "tif", "pgm", *map(str.lower, _FORMATS))
    media_types = ("image/",)
    unsearched = "image"

    def __init__(self, content: Content, closely: bool) -> None:
        self._content, self._closely = content, closely
        with _decoding():
            image = self._open()
        self._mode = image.mode
        self._summary = f"{image.format} {image.width:,} × {image.height:,} {image.mode}"

    def describe(self, node: Node) -> None:
        node["preview"] = self._summary

    def look(self, node: Node, closely: bool) -> None:
        node["pictures"] = [self.thumbnail("", *_THUMBNAILS[closely])]
        if _is_deep(self._mode):
            add_note(node, "Its least value is drawn black, and its greatest white.")

    def thumbnail(self, label: str, side: int, limit: int) -> Picture:
        from flyte_nb.view.pictures import picture_of

        with _decoding():
            image = self._open()
            if self._check_cost(image, side) > _LARGE_BYTES:
                small = _large_images.submit(_shrunk, image, side).result()
            else:
                small = _shrunk(image, side)
            return picture_of(small, label, limit, crisp=max(image.size) <= 64)

    def _open(self) -> "Image.Image":
        """Without its pixels, which Pillow would unpack at once for an icon."""
        from PIL import IcoImagePlugin, Image

        stream = cast(Any, Stream(self._content.span))
        if not self._content.head.startswith(b"\0\0\1\0"):
            return Image.open(stream, formats=_FORMATS)
        largest = IcoImagePlugin.IcoFile(stream).frame(0)
        largest.format = "ICO"
        return largest

    def _check_cost(self, image: "Image.Image", side: int) -> int:
        """About how many bytes drawing it takes."""
        closely, raw = self._closely, self._content.raw
        # A progressive JPEG keeps all its coefficients. Any other is unpacked only in part.
        cost = 6 * image.width * image.height if image.info.get("progressive") else 0
        image.draft(None, (side, side))
        pixels = image.width * image.height
        if pixels > _PIXELS[closely]:
            raise TooLargeError(f"this view draws images of up to {_PIXELS[closely]:,} pixels")
        if raw.size > _FILE_BYTES[closely]:
            raise TooLargeError(
                f"this view draws images of up to {size_text(_FILE_BYTES[closely])}"
            )
        if max(image.size) > _LONGEST_SIDE:
            raise UnreadableDataError(f"a side of over {_LONGEST_SIDE:,} pixels is not drawn")
        depth = 1 if image.mode in ("1", "L", "P") else 4
        cost += pixels * depth * _COPIES.get(image.format or "", 1)
        if cost > max(_ALWAYS_UNPACKED, _PLAUSIBLE_RATIO * (raw.packed_size or raw.size)):
            raise UnreadableDataError(f"so small a file is not unpacked to {size_text(cost)}")
        return cost


def _shrunk(image: "Image.Image", side: int) -> "Image.Image":
    from PIL import ImageOps

    with closing(image):
        small = _in_eight_bits(image, side)
    small.thumbnail((side, side))
    return ImageOps.exif_transpose(small) or small


def _is_deep(mode: str) -> bool:
    return mode[0] in "IF"


def _in_eight_bits(image: "Image.Image", side: int) -> "Image.Image":
    """Shrunk by a whole factor as it is converted, so that there is no second copy of it."""
    from PIL import Image

    least = math.ceil(math.sqrt(image.width * image.height / _REDUCED_PIXELS))
    step = max(least, max(image.size) // (2 * side))
    if _is_deep(image.mode):  # which is scaled in float64
        step = math.ceil(max(image.size) / min(side, 1024))
    width, height = (math.ceil(length / step) for length in image.size)
    if not _is_deep(image.mode):
        small = Image.new("RGBA" if image.has_transparency_data else "RGB", (width, height))
        rows = step * max(1, _STRIP_PIXELS // (step * image.width))
        for top in range(0, image.height, rows):
            strip = image.crop((0, top, image.width, min(top + rows, image.height)))
            small.paste(strip.convert(small.mode).reduce(step), (0, top // step))
        small.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
        return small
    values = np.asarray(image.resize((width, height), Image.Resampling.NEAREST))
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
