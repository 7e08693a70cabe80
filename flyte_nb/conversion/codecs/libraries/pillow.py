"""Pillow's images: PNG as in flytekit, or TIFF for the modes that PNG lacks."""

import io
from typing import IO, Any

from PIL import Image, PngImagePlugin, UnidentifiedImageError

from flyte_nb.conversion.codecs.libraries.base import LibraryCodec
from flyte_nb.conversion.codecs.pickles import PickleCodec
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.storage import store
from flyte_nb.values.equality import Difference, differences
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.targets import IMAGE_FORMAT

_KEPT_INFO = ("dpi", "exif", "icc_profile")
# PNG keeps a palette's alpha apart from its colours; this text chunk has them joined again.
_HINT, _ALPHA_PALETTE = "flyte_nb", "RGBA palette"
# For the modes that no file holds, where RGB would lose more.
_NEAREST = {"La": "LA", "RGBa": "RGBA", "I;16L": "I;16", "I;16N": "I;16", "P": "P", "PA": "RGBA"}


class ImageCodec(LibraryCodec):
    format, file_name, flytekit_tag = IMAGE_FORMAT, "image.png", "PIL.Image"

    def accepts(self, value: object) -> bool:
        return isinstance(value, Image.Image)  # a subclass only names the kind of its file

    def write(self, value: Any, out: Literal) -> None:
        super().write(value, out)
        is_pickled = not self.is_native and isinstance(self.fallback, PickleCodec)
        if getattr(value, "n_frames", 1) > 1 and (is_pickled or self.is_native):
            note_loss("only the image's current frame is kept; pass its file as a File")
        if is_pickled and _has_alpha_palette(value):
            note_loss("its palette will come back without alpha; convert it to RGBA")

    def save(self, value: Any, stream: IO[bytes]) -> None:
        files = (_encoded(value, kind) for kind in ("PNG", "TIFF"))
        data = next((data for data in files if data and not _change(value, data)), None)
        if data is None:
            if (data := _encoded(nearest := _nearest(value), "PNG")) is None:
                raise mismatch("an image that a file can hold", value)
            if nearest.mode != value.mode:
                note_loss(f"no file holds this {value.mode} image; it becomes {nearest.mode}")
            elif change := _change(value, data):
                what = change.path[0] if change.path else "pixels"
                note_loss(f"no file holds this image as it is; its {what} will change")
        stream.write(data)

    def load(self, uri: str) -> Any:
        return decoded(store.read_bytes(uri))


def _has_alpha_palette(image: Image.Image) -> bool:
    return image.palette is not None and image.palette.mode == "RGBA"


def _nearest(image: Image.Image) -> Image.Image:
    mode = _NEAREST.get(image.mode, "RGB")
    if mode == "I;16":  # Pillow converts between these through eight bits
        return Image.frombytes(mode, image.size, image.tobytes(), "raw", image.mode.rstrip("L"))
    return image.convert(mode)


def _encoded(image: Image.Image, kind: str) -> bytes | None:
    options = {name: image.info[name] for name in _KEPT_INFO if image.info.get(name)}
    if _has_alpha_palette(image):
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_text(_HINT, _ALPHA_PALETTE)
    try:
        image.save(buffer := io.BytesIO(), kind, **options)
    except (OSError, ValueError, SystemError):  # this kind of file lacks the mode or the size
        return None
    return buffer.getvalue()


def decoded(data: bytes) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise ValueError("it is no image that Pillow knows") from None
    if image.format == "EPS":
        raise ValueError("drawing PostScript would run it")
    image.load()
    if image.info.pop(_HINT, None) == _ALPHA_PALETTE:
        image.apply_transparency()
    return image


def _change(image: Image.Image, data: bytes) -> Difference | None:
    """Pillow may save a mode as another, or cut a palette, without a word."""
    try:
        found = differences(image, decoded(data))
    except (OSError, ValueError) as error:
        return Difference((), "", str(error))
    return next((change for change in found if change.path != ("n_frames",)), None)
