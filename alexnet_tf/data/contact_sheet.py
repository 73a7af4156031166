"""A picture of the data: a row of training squares for each class."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngImageFile, PngInfo

from alexnet_tf.console import printable
from alexnet_tf.data.store.prepared import Prepared
from alexnet_tf.errors import UserError
from alexnet_tf.files import atomic

_MAKER = "alexnet_tf check"
_SIDE, _GAP, _CAPTION = 96, 4, 20
_PER_CLASS = 10
_ROWS = 40  # more classes go into further columns, with fewer pictures
_MAX_CLASSES = 1000


def check_replaceable(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise UserError(f"the sheet is a PNG: end {path} in .png")
    try:
        if not path.exists():
            return
        with PngImageFile(path) as image:
            if image.info.get("Software") == _MAKER:
                return
    except (SyntaxError, OSError, ValueError):
        pass
    raise UserError(f"{path} exists, and is not a sheet that this command drew: move it, or choose another name")


def draw(data: Prepared, path: Path) -> None:
    train, classes = data.splits["train"], data.classes[:_MAX_CLASSES]
    columns = min(-(-len(classes) // _ROWS), 10)
    rows, count = -(-len(classes) // columns), max(3, _PER_CLASS // columns)
    width, height = count * (_SIDE + _GAP) + 3 * _GAP, _CAPTION + _SIDE + _GAP
    sheet = Image.new("RGB", (columns * width, rows * height), "white")
    font = ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), 14)
    for number, name in enumerate(classes):
        members = np.flatnonzero(train.labels == number)
        strip = Image.new("RGB", (width, height), "white")
        caption = f"{printable(' '.join(name.split())[:100])} ({len(members):,})"
        ImageDraw.Draw(strip).text((_GAP, 2), caption, "black", font)
        for place, square in enumerate(train.pixels(members[:count])):  # in the order of their hashes: at random
            strip.paste(Image.fromarray(square).resize((_SIDE, _SIDE)), (_GAP + place * (_SIDE + _GAP), _CAPTION))
        sheet.paste(strip, (number // rows * width, number % rows * height))
    mark = PngInfo()
    mark.add_text("Software", _MAKER)
    with atomic(path) as partial:
        sheet.save(partial, "PNG", pnginfo=mark, compress_level=1)  # photos shrink little more, in much more time
