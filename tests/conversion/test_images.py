import os
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.sdks import through_bytes

import flyte_nb as fnb
from flyte_nb.values.equality import identical

NEAREST = {
    "HSV": "RGB",
    "RGBX": "RGB",
    "RGBa": "RGBA",
    "La": "LA",
    "I;16L": "I;16",
    "I;16N": "I;16",
}


@pytest.fixture(autouse=True)
def _for_flytekit():
    fnb.configure(target="flytekit")


def noise(mode):
    bytes_of = random.Random(0).randbytes
    image = Image.frombytes(mode, (4, 3), bytes_of(48))
    if mode in ("P", "PA"):
        image.putpalette(bytes_of(768))
    return image


@pytest.mark.parametrize("mode", [mode for mode in Image.MODES if mode not in NEAREST])
def test_mode_pixels_and_palette_are_kept(mode):
    if mode == "YCbCr":
        pytest.importorskip("PIL", "13", reason="an older Pillow cannot read it back, so we warn")
    back = through_bytes(noise(mode), Image.Image)
    assert (back.mode, back.tobytes()) == (mode, noise(mode).tobytes())
    assert back.getpalette() == noise(mode).getpalette()


@pytest.mark.parametrize("mode", NEAREST)
def test_a_mode_that_no_file_holds_warns(mode):
    with pytest.warns(fnb.LossyConversionWarning, match=f"becomes {NEAREST[mode]}$"):
        back = through_bytes(noise(mode), Image.Image)
    assert back.mode == NEAREST[mode]
    if mode.startswith("I;16"):
        assert np.array_equal(back, noise(mode))


@pytest.mark.filterwarnings("ignore::flyte_nb.errors.PickleFallbackWarning")
def test_a_palettes_alpha_is_kept_in_a_file_and_missed_in_a_pickle():
    pytest.importorskip("PIL", "12.2", reason="an older Pillow adds a colour, so we warn")
    image = noise("RGBA").quantize(4)
    assert through_bytes(image, Image.Image).getpalette(None) == image.getpalette("RGBA")
    fnb.configure(target="flyte")
    with pytest.warns(fnb.LossyConversionWarning, match="without alpha"):
        fnb.to_literal(image)


def test_a_photograph_keeps_its_pixels_and_orientation():
    exif = Image.Exif()
    exif[0x0112] = 6
    noise("RGB").save("photo.jpg", exif=exif)
    with Image.open("photo.jpg") as photo:
        back = fnb.from_literal(fnb.to_literal(photo), Image.Image)
        assert identical(back, photo)
    assert back.getexif()[0x0112] == 6


def test_an_animation_warns():
    noise("P").save("moving.gif", save_all=True, append_images=[noise("L")])
    with (
        Image.open("moving.gif") as moving,
        pytest.warns(fnb.LossyConversionWarning, match="frame"),
    ):
        fnb.to_literal(moving)


def test_a_plain_file_reads_as_an_image_or_says_why_not():
    noise("L").save("grey.png")
    assert identical(fnb.from_literal(fnb.to_literal(Path("grey.png")), Image.Image), noise("L"))
    os.truncate("grey.png", 50)
    Path("notes.txt").write_text("no picture")
    for name in ("grey.png", "notes.txt"):
        with pytest.raises(fnb.UnreadableDataError, match=f"{name} cannot be loaded"):
            fnb.from_literal(fnb.to_literal(Path(name)), Image.Image)
