import numpy as np
import pytest
from PIL import Image

from alexnet_tf.config import DataConfig
from alexnet_tf.data.images import BadImage, open_image, read_square
from tests.helpers import encode, oriented, picture, png_claiming, write

CONFIG = DataConfig(size=24)


def distance(source, reference):
    return np.abs(read_square(source, CONFIG).astype(int) - read_square(reference, CONFIG)).mean()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("JPEG", "CMYK"), ("PNG", "RGB"), ("WEBP", "RGB"), ("BMP", "P"), ("TIFF", "RGB"), ("GIF", "P"), ("HEIF", "RGB")],
)
def test_every_format_gives_the_same_colours_whatever_its_name(kind, mode, tmp_path):
    image = picture().quantize() if mode == "P" else picture().convert(mode)
    assert distance(write(tmp_path / "a.JPEG", encode(image, kind, quality=95)), picture()) < 6


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled(kind):
    assert set(read_square(encode(Image.fromarray(np.full((9, 9), 32896, np.uint16)), kind), CONFIG).flat) == {128}


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("GIF", "RGBA"), ("WEBP", "RGBA")])
def test_transparency_lies_on_white(kind, mode):
    shape = Image.new("RGBA", (24, 24))
    shape.paste((0, 0, 0, 255), (8, 8, 16, 16))
    square = read_square(encode(shape.convert(mode), kind, lossless=True), CONFIG)
    assert (square[0, 0].tolist(), square[12, 12].tolist()) == ([255] * 3, [0] * 3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("kind", "endian"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">"), ("TIFF", "<"), ("HEIF", ">")])
def test_exif_orientation(orientation, kind, endian):
    assert distance(oriented(picture(), orientation, kind, endian), picture()) < 6


def test_damaged_exif_does_not_lose_the_photo():
    assert distance(encode(picture(), "JPEG", exif=b"Exif\0\0MM\0*\xff\xff", quality=95), picture()) < 6


@pytest.mark.parametrize("size", [(500, 375), (333, 500), (20, 13)])
def test_the_square_is_the_centre_of_a_short_side_resize(size):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8))
    width, height = (int(24 * side / min(size)) for side in size)
    left, top = round((width - 24) / 2), round((height - 24) / 2)
    expected = image.resize((width, height), Image.Resampling.BILINEAR).crop((left, top, left + 24, top + 24))
    assert np.abs(read_square(image, CONFIG).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("content", [b"", b"<html>not found</html>", encode(picture(200, 200), "JPEG")[:1500]])
def test_unreadable_files(content):
    with pytest.raises(BadImage):
        read_square(content, CONFIG)


def test_the_pixel_limit_is_read_from_the_header():
    assert open_image(png_claiming(16320, 12240)).size == (16320, 12240)
    for side in (18_000, 100_000):
        with pytest.raises(BadImage, match="300 megapixels"):
            read_square(png_claiming(side, side), CONFIG)


@pytest.mark.parametrize("array", [np.full((9, 9, 3), 0.5), np.full((9, 9, 3), -3.0), np.zeros((3, 9, 9), np.uint8)])
def test_arrays_on_another_scale_or_layout_are_refused(array):
    with pytest.raises(BadImage, match="expected"):
        read_square(array, CONFIG)
