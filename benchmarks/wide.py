"""Every command and Python call, beside the least it could cost: python -m benchmarks.wide PHOTOS [SET]...

Sets are cut from the JPEGs under PHOTOS, and get the preset that `train` picks. The least is the sum of importing
TensorFlow (for a command), decoding the files with plain Pillow on every core, and the network at its steady rate.
"""

import os
import shutil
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

READERS = ("check", "train", "predict")  # the others decode no differently


class Set(NamedTuple):
    count: int
    classes: int
    size: tuple[int, int]
    tasks: tuple[str, ...] = ()  # by default, all


class Task(NamedTuple):
    words: list[object] | None  # a command and its arguments
    call: Callable[[], object] | None = None


SETS = {
    "photos-50": Set(50, 2, (500, 375)),
    "photos-500": Set(500, 50, (500, 375), READERS),
    "photos-5000": Set(5000, 1000, (500, 375)),
    "32px-5000": Set(5000, 10, (32, 32), (*READERS, "fit arrays")),
    "32px-50000": Set(50_000, 10, (32, 32), (*READERS, "fit arrays")),
    "12mp-10": Set(10, 2, (4000, 3000), READERS),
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
    importing = [sys.executable, "-c", "from alexnet_tf import startup as s; s.is_command = True; s.load_tensorflow()"]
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


def tasks_on(data: Path, files: list[Path]) -> dict[str, Task]:
    """In an order in which each has what it needs. Calls load the run themselves, as commands must."""
    home = data.parent
    run, tuned = home / "run", home / "tuned"
    fit, load = partial(alexnet_tf.fit, epochs=1), partial(alexnet_tf.load, run)
    labels = [file.parent.name for file in files]
    arrays = np.array([np.asarray(Image.open(file)) for file in files]) if home.name.startswith("32px") else None

    def export(name: str, int8: bool = False) -> Task:
        words = ["export", run, "--out", home / name, *["--int8"] * int8]
        return Task(words, lambda: alexnet_tf.export_model(run, home / name, int8=int8))

    return {
        "check": Task(["check", data, "--csv", home / "listing.csv", "--sheet", home / "sheet.png"]),
        "train": Task(["train", data, "--out", run, *ONE_EPOCH], lambda: fit(data, out=home / "again")),
        "fit arrays": Task(None, lambda: fit((arrays, labels), out=home / "from arrays")),
        "fine-tune": Task(["train", data, "--init", run, "--out", tuned, *ONE_EPOCH]),
        "tune": Task(["tune", data, "--out", home / "search", "--trials", 2, *ONE_EPOCH]),
        "evaluate": Task(["evaluate", run], lambda: load().evaluate()),
        "report": Task(["report", run], lambda: load().report()),
        "compare": Task(["report", run, tuned, "--out", home / "comparison.html"]),
        "predict": Task(["predict", run, data, "--csv", home / "answers.csv"], lambda: load().predict(data)),
        "predict one": Task(["predict", run, files[0]], lambda: load().predict(files[0])),
        "explain": Task(None, lambda: load().explain(files[0])),
        "features": Task(["features", run, data, "--out", home / "fc7.npz"], lambda: load().features(data)),
        "SavedModel": export("models"),
        "ONNX": export("model.onnx"),
        "LiteRT int8": export("model.tflite", int8=True),
    }


def time_set(name: str, data: Path, import_seconds: float, launcher: Pool) -> None:
    kind, home, files = SETS[name], data.parent, sorted(data.glob("*/*"))
    os.environ["ALEXNET_TF_CACHE"] = str(home / "python cache")
    timings = {}
    for task, (words, call) in tasks_on(data, files).items():
        if task in kind.tasks or not kind.tasks and task != "fit arrays":
            cache = home / ("check cache" if task == "check" else "cache")  # so that `train` prepares too
            line = words and ["env", f"ALEXNET_TF_CACHE={cache}", *command(*words)]
            statuses = (0, 2) if task == "tune" else (0,)  # the labels are arbitrary, so no trial may learn
            timings[task] = line and launcher.apply(measure, (line, statuses)), call and clock(call)
    least = least_seconds(Run(home / "run"), files)
    for task, (process, python) in timings.items():
        work = least.get(task, 0.0)
        floor = work + import_seconds * (task != "check")
        line = f"{name:12}{task:12}" + (f"{process[0]:9.1f}{floor:7.1f}{process[1]:6.2f}" if process else " " * 22)
        print(line + (f"{python:9.1f}{work:7.1f}" if python else ""), flush=True)


def time_import(home: Path, import_seconds: float, launcher: Pool) -> None:
    """Random weights in torchvision's shapes. The least is to copy the file."""
    rng, file, state = np.random.default_rng(0), home / "alexnet.safetensors", {}
    for module, shape in TORCHVISION.items():
        state |= {f"{module}.weight": rng.random(shape, np.float32), f"{module}.bias": np.zeros(shape[0], np.float32)}
    save_file(state, file)
    seconds, gigabytes = launcher.apply(measure, (command("import_weights", file, "--out", home / "imported"),))
    least = import_seconds + clock(lambda: shutil.copy(file, home / "copy"))
    print(f"{'import_weights':24}{seconds:9.1f}{least:7.1f}{gigabytes:6.2f}")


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
        "check": read,
        "train": read + epoch,
        "fit arrays": epoch,
        "fine-tune": count * infer + epoch,
        "tune": 2 * epoch,
        "evaluate": held_out * infer,
        "report": count * infer,
        "compare": 2 * held_out * infer,
        "predict": read + count * infer,
        "predict one": read / count + infer,
        "features": read + count * infer,
    }


def clock(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
