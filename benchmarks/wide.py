"""Every command and Python call, beside the least it could cost: python -m benchmarks.wide PHOTOS [SET]...

Sets are cut from the JPEGs under PHOTOS, and get the preset that `train` picks. The least is the sum of importing
TensorFlow (for a command), decoding the files with plain Pillow on every core, and the network at its steady rate.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.pool import Pool
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

import alexnet_tf
from alexnet_tf.runs import Run
from benchmarks.common import command, hardware, measure, rate
from benchmarks.kernels import works

COMMANDS = ("train", "tune", "evaluate", "report", "predict", "features", "export")
READERS = ("train", "predict")  # the others decode no differently


class Set(NamedTuple):
    count: int
    classes: int
    size: tuple[int, int]
    commands: tuple[str, ...]


SETS = {
    "photos-50": Set(50, 2, (500, 375), COMMANDS),
    "photos-500": Set(500, 50, (500, 375), READERS),
    "photos-5000": Set(5000, 1000, (500, 375), COMMANDS),
    "32px-500": Set(500, 2, (32, 32), READERS),
    "32px-50000": Set(50_000, 1000, (32, 32), ("predict",)),
    "12mp-10": Set(10, 2, (4000, 3000), ("predict",)),
    "12mp-100": Set(100, 2, (4000, 3000), READERS),
}
TORCHVISION = {
    "features.0": (64, 3, 11, 11),
    "features.3": (192, 64, 5, 5),
    "features.6": (384, 192, 3, 3),
    "features.8": (256, 384, 3, 3),
    "features.10": (256, 256, 3, 3),
    "classifier.1": (4096, 9216),
    "classifier.4": (4096, 4096),
    "classifier.6": (1000, 4096),
}
ONE_EPOCH = ("--train.epochs", 1)


def main() -> None:
    photos = sorted(path for path in Path(sys.argv[1]).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    importing = [sys.executable, "-c", "import alexnet_tf; alexnet_tf.load_tensorflow()"]
    imports = sorted(measure(importing) for _ in range(3))[1]
    print(f"{hardware()}. Importing TensorFlow takes {imports[0]:.1f} s and {imports[1]:.2f} GB.")
    print(f"{'':24}{'command':>9}{'least':>7}{'GB':>6}{'Python':>9}{'least':>7}")
    # A child's peak memory starts at its parent's, so commands are started by a process that stays small.
    with Pool(1) as launcher, tempfile.TemporaryDirectory() as scratch:
        alexnet_tf.load_tensorflow()
        for name in sys.argv[2:] or SETS:
            time_set(name, make_set(photos, SETS[name], Path(scratch, name, "data")), imports[0], launcher)
        time_import(Path(scratch), imports[0], launcher)


def make_set(photos: list[Path], kind: Set, folder: Path) -> Path:
    def write(first: int) -> None:
        whole = Image.open(photos[first]).convert("RGB").resize([side + 64 for side in kind.size])
        for shift, index in enumerate(range(first, kind.count, len(photos))):
            path = folder / f"class{index % kind.classes}" / f"{index}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            whole.crop((shift, shift, shift + kind.size[0], shift + kind.size[1])).save(path, quality=90)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, range(min(kind.count, len(photos)))))
    return folder


def time_set(name: str, data: Path, import_seconds: float, launcher: Pool) -> None:
    kind, home = SETS[name], data.parent
    files, run = sorted(data.glob("*/*")), home / "run"
    os.environ["ALEXNET_TF_CACHE"] = str(home / "python cache")
    if "train" not in kind.commands:  # any run with this many classes will do
        few = home / "few.csv"
        few.write_text("file,label\n" + "".join(f"{file},{file.parent.name}\n" for file in two_of_each(data)))
        subprocess.run(command("train", few, "--out", run, *ONE_EPOCH), check=True, capture_output=True)
    fit = partial(alexnet_tf.fit, data, out=home / "again", settings={"train.epochs": 1})
    tasks = {  # the command's arguments, and the Python call
        "train": ([data, "--out", run, *ONE_EPOCH], fit),
        "tune": ([data, "--out", home / "search", "--trials", 2, *ONE_EPOCH], None),
        "evaluate": ([run], None),
        "report": ([run], None),
        "predict": ([run, data], lambda: alexnet_tf.load(run).predict(data)),
        "predict one": ([run, files[0]], lambda: alexnet_tf.load(run).predict(files[0])),
        "features": ([run, data, "--out", home / "fc7.npz"], lambda: alexnet_tf.load(run).features(data)),
        "export": ([run, "--out", home / "models"], lambda: alexnet_tf.export_model(run, home / "models")),
    }
    timings = {}
    for task, (arguments, call) in tasks.items():
        if task in kind.commands or task == "predict one" and kind.commands == COMMANDS:
            words = ["env", f"ALEXNET_TF_CACHE={home / 'cache'}", *command(task.split()[0], *arguments)]
            statuses = (0, 2) if task == "tune" else (0,)  # the labels are arbitrary, so no trial may learn
            seconds, gigabytes = launcher.apply(measure, (words, statuses))
            timings[task] = seconds, gigabytes, call and clock(call)
    least = least_seconds(Run(run), files)
    for task, (seconds, gigabytes, python) in timings.items():
        line = f"{name:12}{task:12}{seconds:9.1f}{import_seconds + least[task]:7.1f}{gigabytes:6.2f}"
        print(line + (f"{python:9.1f}{least[task]:7.1f}" if python else ""), flush=True)


def time_import(home: Path, import_seconds: float, launcher: Pool) -> None:
    """Random weights in torchvision's shapes. The least is to copy the file."""
    rng, file, state = np.random.default_rng(0), home / "alexnet.safetensors", {}
    for module, shape in TORCHVISION.items():
        state |= {f"{module}.weight": rng.random(shape, np.float32), f"{module}.bias": np.zeros(shape[0], np.float32)}
    save_file(state, file)
    seconds, gigabytes = launcher.apply(measure, (command("import_weights", file, "--out", home / "imported"),))
    least = import_seconds + clock(lambda: shutil.copy(file, home / "copy"))
    print(f"{'import_weights':24}{seconds:9.1f}{least:7.1f}{gigabytes:6.2f}")


def two_of_each(data: Path) -> list[Path]:
    return [file for folder in data.iterdir() for file in sorted(folder.iterdir())[:2]]


def least_seconds(run: Run, files: list[Path]) -> dict[str, float]:
    config, row = run.config(), run.metrics()[0]

    def decode(file: Path) -> None:
        with Image.open(file) as image:
            image.draft(None, (config.data.size, config.data.size))
            image.load()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        read = clock(lambda: list(pool.map(decode, files)))
    batch = config.train.batch_size
    steady = works(run.config_file, batch, "auto")
    train, infer = (1 / max(rate(work, batch, 0.5) for _ in range(2)) for work in steady.values())
    count = len(files)
    held_out = max(round(count * config.data.holdout), len({file.parent for file in files}))
    epoch = row["step"] * min(batch, count - held_out) * train + held_out * infer
    return {
        "train": read + epoch,
        "tune": 2 * epoch,
        "evaluate": held_out * infer,
        "report": count * infer,
        "predict": read + count * infer,
        "predict one": read / count + infer,
        "features": read + count * infer,
        "export": 0.0,
    }


def clock(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
