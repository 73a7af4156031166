"""What each contestant of benchmarks.speed does in each row."""

import random
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, ImageOps

from alexnet_tf.config import Config, Settings
from alexnet_tf.presets import read_settings
from alexnet_tf.startup import load_tensorflow
from benchmarks import feeding
from benchmarks.common import rate, subset

OURS, BARE_STEP = "alexnet_tf", "its bare step"
BATCH, LOADED_PHOTOS = 128, 1000

Works = dict[str, tuple[Callable[[], object], int]]  # each with the images that one call takes


def config_of(row: str) -> Config:
    return Config.of(read_settings(row.removeprefix("train-") if row.startswith("train-") else "paper"))


def folder_of(row: str, options: Namespace) -> Path:
    return options.small if row == "train-cifar10" else options.photos


def settings(precision: str) -> Settings:
    """The peers train with SGD too, so that the rows compare kernels and not recipes."""
    return {"optimizer.name": "sgd", "runtime.precision": "float32" if precision == "float32" else "auto"}


def warm(row: str, precision: str, name: str, options: Namespace, scratch: Path) -> Callable[[], dict[str, float]]:
    if row == "input":
        works = (_input if name == OURS else _loader)(options.photos, scratch)
    elif name == BARE_STEP:
        works = _bare_step(row, precision)
    elif name == OURS:
        works = _classifier(row, precision, options)
    else:
        works = _peer(row, precision, name, options)
    for work, _ in [*works.values()] * 2:
        work()
    return lambda: {label: rate(work, images, options.seconds) for label, (work, images) in works.items()}


def _bare_step(row: str, precision: str) -> Works:
    load_tensorflow()
    from benchmarks.kernels import works

    batch = config_of(row).train.batch_size
    return {"": (works(row.removeprefix("train-"), batch, "auto", **settings(precision))["training"], batch)}


def _classifier(row: str, precision: str, options: Namespace) -> Works:
    import numpy as np

    from alexnet_tf import load

    classifier = load(options.run, precision="float32" if precision == "float32" else "mixed_bfloat16")
    classify = classifier.probabilities_of_squares
    squares = np.stack(list(_squares(options.photos, BATCH, classifier.config.data.size)))
    if row == "one-image":
        return {"": (lambda: [classify(square[None]) for square in squares[:32]], 32)}
    return {"": (lambda: classify(squares), BATCH), ", ten crops": (lambda: classify(squares[:24], 10), 24)}


def _peer(row: str, precision: str, name: str, options: Namespace) -> Works:
    if name == "keras":
        load_tensorflow()
        from benchmarks import keras_peer as module
    else:
        from benchmarks import torch_peers as module
    config = config_of(row)
    classes = sum(path.is_dir() for path in folder_of(row, options).iterdir())
    batch = {"one-image": 1, "batch": BATCH}.get(row, config.train.batch_size)
    make = module.training if row.startswith("train") else module.inference
    return {"": (make(name, config.model, classes, batch, precision == "bfloat16"), batch)}


def _input(photos: Path, scratch: Path) -> Works:
    load_tensorflow()
    from alexnet_tf.data.pipeline.batches import TrainingInput

    subset(photos, scratch / "photos", train=LOADED_PHOTOS)
    raw = feeding.training_input(scratch, "raw")
    batches = iter(TrainingInput(raw.split, raw.config, raw.lighting, BATCH).dataset(0, 2**40))
    return {"": (batches.get_next, BATCH)}


def _loader(photos: Path, scratch: Path) -> Works:
    """On a copy prepared as ours is: resized once, and stored uncompressed."""
    from benchmarks.torch_peers import loading

    (scratch / "class").mkdir()
    for number, square in enumerate(_squares(photos, LOADED_PHOTOS, 256)):
        square.save(scratch / "class" / f"{number}.ppm")
    load = loading(scratch, BATCH)
    return {"": (lambda: [load() for _ in range(8)], 8 * BATCH)}  # more than its workers hold ready


def _squares(photos: Path, count: int, side: int) -> Iterator[Image.Image]:
    for path in random.Random(0).sample(sorted(photos.glob("*/*")), count):
        with Image.open(path) as image:
            yield ImageOps.fit(image.convert("RGB"), (side, side), Image.Resampling.BILINEAR)
