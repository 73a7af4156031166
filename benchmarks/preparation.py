"""Preparing data: python -m benchmarks.preparation speed JPEGS, copies DATA, or scale COUNT..."""

import argparse
import io
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from alexnet_tf.config import DataConfig
from alexnet_tf.data.images import open_image
from alexnet_tf.data.pipeline.lighting import pixel_statistics
from alexnet_tf.data.sources import open_source
from alexnet_tf.data.store import identity
from alexnet_tf.data.store.cache import Cache
from alexnet_tf.data.store.copies import near_copies
from alexnet_tf.data.store.holdout import kin_groups
from alexnet_tf.data.store.index import sketches_of
from alexnet_tf.data.store.prepared import prepare, prepare_split
from benchmarks.common import command, hardware, spread


def compressed(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=50)
    return file.getvalue()


ALTERATIONS: dict[str, Callable[[Image.Image], Image.Image | bytes]] = {
    "JPEG at quality 50": compressed,
    "mirrored": ImageOps.mirror,
    "halved": lambda image: ImageOps.scale(image, 0.5),
    "20% brighter and halved": lambda image: ImageOps.scale(ImageEnhance.Brightness(image).enhance(1.2), 0.5),
    "50% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.5),
}


def plain_pillow(path: Path) -> None:
    with Image.open(path) as image:
        scale = 256 / min(image.size)
        image.convert("RGB").resize([round(side * scale) for side in image.size], Image.Resampling.BILINEAR)


def speed(folder: Path, scratch: Path) -> None:
    """Ours lists, decodes, resizes, hashes and writes. The peer only decodes and resizes, on as many cores."""
    files = sorted(folder.rglob("*.[jJ][pP]*[gG]"))
    for index, file in enumerate(files):
        (scratch / f"data/{index % 2}").mkdir(parents=True, exist_ok=True)
        (scratch / f"data/{index % 2}/{index}.jpg").symlink_to(file.resolve())
    rates: dict[str, list[float]] = {"alexnet_tf": [], "Pillow, threads": [], "Pillow, processes": []}
    for _ in range(5):
        with tempfile.TemporaryDirectory() as os.environ["ALEXNET_TF_CACHE"], Pool() as processes:
            marks = [time.perf_counter()]
            data = prepare(open_source(str(scratch / "data")), DataConfig())
            marks.append(time.perf_counter())
            with ThreadPoolExecutor(os.cpu_count()) as threads:
                list(threads.map(plain_pillow, files))
            marks.append(time.perf_counter())
            processes.map(plain_pillow, files, 16)
            marks.append(time.perf_counter())
            for values, seconds in zip(rates.values(), np.diff(marks), strict=True):
                values.append(len(files) / seconds)
            lighting = np.array(pixel_statistics(data.splits["train"]).lighting)
    for name, values in rates.items():
        ratio = statistics.median(rates["alexnet_tf"]) / statistics.median(values)
        print(f"{name:20}{spread(values)} files/s, {ratio:.2f}x")
    for component in lighting:
        print(f"deviation {np.linalg.norm(component):.1f} along {(component / np.linalg.norm(component)).round(3)}")


def copies(data: str) -> None:
    """The groups in a training split, and how many altered copies of 500 of its pictures are found in it."""
    source, config = open_source(data), DataConfig(size=32)
    listed = prepare_split(source, "train", Cache(source, config))
    split = listed.numbered(listed.classes())[0]
    sizes = np.bincount(kin_groups(split))
    shared = sizes[sizes > 1]
    print(f"{len(split):,} pictures, {shared.sum():,} of them in {len(shared):,} groups, the largest {sizes.max()}")
    print("groups by size:", {int(size): int(count) for size, count in np.transpose(np.unique_counts(shared))})
    items = (item for chunk in listed.chunks for item in chunk.items())
    originals = [open_image(item.content).convert("RGB") for item in islice(items, 0, None, len(split) // 500)][:500]
    for name, alter in ALTERATIONS.items():
        spectra = [identity.read_picture(alter(image), config, []).spectrum for image in originals]
        partners = near_copies(identity.sketches(spectra), sketches_of(split), len(listed.labels))
        print(f"{name:30}{np.mean(partners >= 0):.1%} found")


def scale(counts: list[int], scratch: Path) -> None:
    """`train` on generated 8-pixel files in 1000 classes, until its first step is done."""
    os.environ["ALEXNET_TF_CACHE"], rng, made = str(scratch / "cache"), np.random.default_rng(0), 0
    for label in range(1000):
        (scratch / f"data/{label}").mkdir(parents=True)
    for count in sorted(counts):
        for index in range(made, count):
            (scratch / f"data/{index % 1000}/{index}.ppm").write_bytes(b"P6 8 8 255\n" + rng.bytes(192))
        made = count
        subprocess.run(["rm", "-rf", scratch / "cache"], check=True)
        for start in ("first", "second"):
            out = scratch / f"{count}-{start}"
            words = command("train", scratch / "data", "--runtime.checkpoint_minutes", "1e-9", "--out", out)
            started = time.perf_counter()
            process = subprocess.Popen(words, stderr=subprocess.DEVNULL)
            while not any(out.glob("checkpoints/step*")) and process.poll() is None:
                time.sleep(0.1)
            seconds = time.perf_counter() - started
            process.kill()
            peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9
            print(
                f"{count:>9,} files, {start:6} start: first step done after {seconds:5.1f} s, peak {peak:.2f} GB",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("speed", "copies", "scale"))
    parser.add_argument("arguments", nargs="+")
    options = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        if options.what == "speed":
            speed(Path(options.arguments[0]), Path(scratch))
        elif options.what == "copies":
            copies(options.arguments[0])
        else:
            scale(list(map(int, options.arguments)), Path(scratch))


if __name__ == "__main__":
    main()
