"""Pictures that travel inside a view, within a number of bytes. Importing this imports Pillow."""

import base64
import io

from PIL import Image

from flyte_nb.view.model import Picture

_START = "data:image/webp;base64,"
_SMALLEST = 8


def picture_of(image: Image.Image, label: str, limit: int, *, crisp: bool = False) -> Picture:
    """Without loss if that fits. A `crisp` picture's pixels are values, and are never blended."""
    resampling = Image.Resampling.NEAREST if crisp else Image.Resampling.LANCZOS
    uri = _encoded(image, lossless=True, quality=20, method=1)
    if len(uri) > limit:
        uri = _encoded(image, quality=70)
    while len(uri) > limit and max(image.size) > _SMALLEST:
        factor = min(0.85, (limit / len(uri)) ** 0.5)
        width, height = (max(1, int(side * factor)) for side in image.size)
        image = image.resize((width, height), resampling)
        uri = _encoded(image, quality=60)
    return Picture(uri=uri, label=label, crisp=crisp)


def within(picture: Picture, limit: int) -> Picture:
    if len(picture["uri"]) <= limit:
        return picture
    image = Image.open(io.BytesIO(base64.b64decode(picture["uri"].removeprefix(_START))))
    smaller = picture_of(image, picture["label"], limit, crisp=picture["crisp"])
    return {**picture, "uri": smaller["uri"]}


def _encoded(image: Image.Image, **options: int) -> str:
    stream = io.BytesIO()
    image.save(stream, "WEBP", **options)
    return _START + base64.b64encode(stream.getvalue()).decode()
