"""The product and its peers in turn, for several rounds: python -m benchmarks.speed PHOTOS SMALL RUN

PHOTOS and SMALL are class folders of real photos (3,400 or more) and of 32-pixel images. RUN is a `paper` run trained
on PHOTOS: one image's speed depends on how many of its activations are zero. Needs the [peers] extra.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from alexnet_tf.runs import Run
from benchmarks import contestants
from benchmarks.common import command, hardware, has_bfloat16, spread, subset
from benchmarks.contestants import BARE_STEP, OURS

_TRAINERS = ["keras", "torch", "torch.compile"]
_RUNNERS = [*_TRAINERS, "onnxruntime", "openvino"]
PEERS = {
    "train-paper": [*_TRAINERS, "torchvision"],
    "train-photos": _TRAINERS,
    "train-cifar10": _TRAINERS,
    "batch": _RUNNERS,
    "one-image": _RUNNERS,
    "input": ["torchvision"],
}
EPOCH_IMAGES = {"train-paper": 2048, "train-photos": 3072, "train-cifar10": 10_240}
# Keeps freed memory in the process, and on huge pages, as ours is: page faults cost PyTorch dearly.
_MALLOC = ":".join(
    f"glibc.malloc.{setting}" for setting in ("mmap_max=0", f"trim_threshold={2**34}", f"top_pad={2**28}", "hugetlb=1")
)

Rates = Callable[[], dict[str, float]]  # one round's images per second, by what is added to the row's name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("photos", "small", "run"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rows", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument(
        "--precisions", nargs="+", choices=["float32", "bfloat16"], default=["float32"] + ["bfloat16"] * has_bfloat16()
    )
    parser.add_argument("--peers", nargs="*", choices=[*_RUNNERS, "torchvision"], help="default: those that can win")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2.5, help="the least length of each contestant's turn")
    parser.add_argument("--epoch-images", type=int, help=f"default: {EPOCH_IMAGES}")
    parser.add_argument("--serve", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(*options.serve, options)
        return
    print(f"{hardware()}. Images per second: median (least-most) of {options.rounds} rounds.")
    for row in options.rows:
        for precision in ["uint8"] if row == "input" else options.precisions:
            compete(row, precision, options)


def entrants(row: str, precision: str, asked: list[str] | None) -> list[str]:
    if row == "input":
        return [OURS, *PEERS[row]]
    if asked is None:
        asked = ["torch.compile"] + ["keras"] * (precision == "float32") if row in EPOCH_IMAGES else ["openvino"]
    lacking = ["onnxruntime"] * (precision == "bfloat16")
    peers = [name for name in PEERS[row] if name in asked and name not in lacking]
    return [OURS] + [BARE_STEP] * (row in EPOCH_IMAGES) + peers


def compete(row: str, precision: str, options: argparse.Namespace) -> None:
    """Each contestant waits warm in a process of its own, and only one runs at a time."""
    results: dict[str, dict[str, list[float]]] = {}
    with ExitStack() as stack:
        turns = {
            name: whole_command(row, precision, options, stack)
            if name == OURS and row in EPOCH_IMAGES
            else served(row, precision, name, stack)
            for name in entrants(row, precision, options.peers)
        }
        for _ in range(options.rounds):
            for name, turn in turns.items():
                for label, value in turn().items():
                    results.setdefault(label, {}).setdefault(name, []).append(value)
        if row == "batch":  # to a peer, ten crops are ten images
            for name, values in results[""].items():
                results[", ten crops"].setdefault(name, [value / 10 for value in values])
        for label, rates in results.items():
            report(f"{row}{label}, {precision}", rates)


def report(title: str, rates: dict[str, list[float]]) -> None:
    print(f"\n{title}")
    for name, values in rates.items():
        comparison = ""
        if OURS in rates and name != OURS:
            ratio = statistics.median(rates[OURS]) / statistics.median(values)
            comparison = f"the command keeps {ratio:.0%}" if name == BARE_STEP else f"{ratio:.2f}x"
        print(f"  {name:20}{spread(values):28}{comparison}", flush=True)


def served(row: str, precision: str, name: str, stack: ExitStack) -> Rates:
    words = [sys.executable, "-m", "benchmarks.speed", *sys.argv[1:], "--serve", row, precision, name]
    environment = os.environ | ({} if name in (OURS, BARE_STEP) else {"GLIBC_TUNABLES": _MALLOC})
    process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)
    stack.enter_context(process)
    if not process.stdout.readline():
        raise SystemExit(f"{name} failed in {row}")

    def turn() -> dict[str, float]:
        print(file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return turn


def serve(row: str, precision: str, name: str, options: argparse.Namespace) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    with tempfile.TemporaryDirectory() as scratch:
        turn = contestants.warm(row, precision, name, options, Path(scratch))
        print("ready", file=answers, flush=True)
        for _ in sys.stdin:
            print(json.dumps(turn()), file=answers, flush=True)


def whole_command(row: str, precision: str, options: argparse.Namespace, stack: ExitStack) -> Rates:
    """The real `train`, over whole epochs after its first: input, validation and saving. It is paused between turns."""
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    count, batch = options.epoch_images or EPOCH_IMAGES[row], contestants.config_of(row).train.batch_size
    data = subset(contestants.folder_of(row, options), scratch / "data", train=count, val=count // 25)  # as ImageNet's
    settings = contestants.settings(precision) | {"train.epochs": 1000, "train.stop_on_stall": False}
    flags = [f"--{key}={value}" for key, value in settings.items()]
    words = command("train", data, "--config", row.removeprefix("train-"), "--out", scratch / "run", *flags)
    environment = os.environ | {"ALEXNET_TF_CACHE": str(scratch / "cache")}
    process = subprocess.Popen(words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, env=environment)

    def finish_epoch() -> None:
        line = ""
        for line in process.stderr:
            if line.startswith("epoch") and "validation" in line:
                return
        raise SystemExit(f"train ended early: {line}")

    def turn() -> dict[str, float]:
        epochs, started = 0, time.perf_counter()
        process.send_signal(signal.SIGCONT)
        while not epochs or time.perf_counter() - started < options.seconds:
            finish_epoch()
            epochs += 1
        process.send_signal(signal.SIGSTOP)
        seconds = time.perf_counter() - started
        steps = next(record["step"] for record in Run(scratch / "run").metrics() if record["step"])
        return {"": epochs * steps * batch / seconds}

    def end() -> None:
        os.kill(process.pid, signal.SIGKILL)  # Popen.kill could reap it, and its peak would be lost
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9
        print(f"  the command's peak memory at batch {batch}: {peak:.2f} GB", flush=True)

    stack.callback(end)
    finish_epoch()
    process.send_signal(signal.SIGSTOP)
    return turn


if __name__ == "__main__":
    main()
