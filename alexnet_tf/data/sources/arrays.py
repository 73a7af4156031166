"""Arrays of images and labels as a source, and the `.npz` files that hold them."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alexnet_tf.data.listing import CHUNK_IMAGES, Chunk, Item, Source, class_name, digest, file_version
from alexnet_tf.data.sources.splits import split_named
from alexnet_tf.errors import UserError, some

Images = Sequence[np.ndarray] | np.ndarray
_KEY = re.compile(r"(?<![a-z])(?:(?P<images>x|images?|imgs?|data|arr_0)|(?P<labels>y|labels?|targets?|arr_1))(?![a-z])")
_MAX_CLASS_NUMBER = 30_000  # larger ones are identifiers, which no one wants an output for each of


def open_npz(path: Path) -> Source:
    """Keys such as `x` and `y`, `x_train` and `y_test`, or `val_images` and `val_labels`; `classes` names them."""
    try:
        with np.load(path) as file:
            keys = _keys_by_split(path, file.files)
            splits = {split: (file[pair["images"]], file[pair["labels"]]) for split, pair in keys.items()}
            names = file["classes"].astype(str).tolist() if "classes" in file else None
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not an .npz of plain arrays, as np.savez writes it: {error}") from None
    for split, (images, labels) in splits.items():
        check_pair(images, labels)
        check_scale(images.dtype, images.max())
        splits[split] = as_pixels(images), labels
    return array_source(str(path), repr(file_version(str(path))), splits, names)


def array_source(
    name: str, version: str, splits: dict[str, tuple[Images, np.ndarray]], names: list[str] | None = None
) -> Source:
    """`version` changes whenever the content does. `names` are those of numbered classes."""
    labels = {split: _plain_labels(column) for split, (_, column) in splits.items()}
    source = Source(name, {}, layout="arrays")
    if all(column.dtype.kind == "i" for column in labels.values()):
        numbers = np.unique(np.concatenate(list(labels.values()))).tolist()
        if names and not 0 <= numbers[0] <= numbers[-1] < len(names):
            raise UserError(f"the labels run from {numbers[0]} to {numbers[-1]}, but {len(names)} classes are named")
        if names:
            labels = {split: np.array(names)[column] for split, column in labels.items()}
        elif numbers[0] >= 0 and numbers[-1] < _MAX_CLASS_NUMBER:
            one_hot_width = max(column[0].size for _, column in splits.values())
            numbers, source.is_numbered = list(range(max(numbers[-1] + 1, one_hot_width))), True
        source.classes = names or list(map(str, numbers))
    for split, (images, _) in splits.items():
        source.splits[split] = []
        title = split if len(splits) > 1 else "images"  # a lone pair may be given to score, not to train on
        for start in range(0, len(images), CHUNK_IMAGES):
            part = labels[split][start : start + CHUNK_IMAGES]
            key = digest(repr((version, split, start)).encode())
            source.splits[split].append(Chunk(key, len(part), partial(_items, title, images, part, start)))
    return source


def check_pair(images: Any, labels: np.ndarray) -> None:
    shape = list(getattr(images, "shape", ()))
    if isinstance(images, np.ndarray) and images.dtype != object and len(shape) not in (3, 4):
        raise UserError(f"expected images of [count, height, width] or [count, height, width, 3], received {shape}")
    count = len(labels) if labels.ndim else 0
    if not count or len(images) != count:
        raise UserError(f"expected a label for each image, received {len(images):,} images and {count:,} labels")
    check_picture(np.shape(images[0]))


def check_picture(shape: tuple[int, ...]) -> None:
    if len(shape) < 2 or shape[2:] not in [(), (1,), (3,), (4,)] or 0 in shape:
        hint = ": move the channels last" if len(shape) == 3 and shape[0] in (1, 3) else ""
        raise UserError(f"expected each image as [height, width] or [height, width, 3], received {list(shape)}{hint}")


def check_scale(dtype: np.dtype, brightest: Any) -> None:
    """For a whole set: one picture may well be dark."""
    if dtype.kind in "fb" and brightest <= 1:
        raise UserError("expected pixels on the 0-255 scale, received 0 to 1: multiply by 255, or don't divide by it")


def as_pixels(images: np.ndarray) -> np.ndarray:
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind not in "iufb":
        raise UserError(f"expected images of numbers, received {images.dtype}")
    low, high = images.min(), images.max()
    if not -0.5 < low <= high < 255.5:
        raise UserError(f"expected pixels on the 0-255 scale, received {low:.3g} to {high:.3g}: don't normalise them")
    return images.round().astype(np.uint8)


def _keys_by_split(path: Path, keys: list[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for key in keys:
        if match := _KEY.search(key.lower()):
            rest = _KEY.sub("", key.lower(), count=1)
            split = split_named(rest) if rest else "train"
            if split and (other := found.setdefault(split, {}).setdefault(str(match.lastgroup), key)) != key:
                raise UserError(f"{path} has both {other} and {key}: save it with only one of them")
    pairs = {split: pair for split, pair in found.items() if len(pair) == 2}
    if not pairs:
        raise UserError(f"{path} holds {some(keys)}: expected x and y, or x_train, y_train, x_test and y_test")
    return pairs


def _plain_labels(labels: np.ndarray) -> np.ndarray:
    """One whole number or one string for each image."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim == 2 and labels.dtype.kind in "iufb":
        if not (((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1)).all():
            raise UserError("expected one class for each image, but these rows of labels are not one-hot")
        return labels.argmax(axis=1)
    if labels.ndim == 1 and labels.dtype.kind == "U":
        return labels
    if labels.ndim == 1 and labels.dtype.kind == "S":
        return np.char.decode(labels, errors="backslashreplace")
    if labels.ndim != 1 or labels.dtype.kind not in "iufb":
        raise UserError(f"expected labels of [count], [count, 1] or one-hot rows, received {list(labels.shape)}")
    if len(odd := labels[~np.isfinite(labels) | (labels != np.floor(labels))]):
        raise UserError(f"expected labels that are whole numbers or strings, received {odd[0]}")
    return labels.astype(np.int64)


def _items(title: str, images: Images, labels: np.ndarray, start: int) -> Iterator[Item]:
    for index, label in enumerate(labels.tolist(), start):
        yield Item(f"{title}[{index}]", class_name(str(label)), images[index])
