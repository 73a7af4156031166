"""Kill one run again and again, and compare it with one left alone: python -m benchmarks.kills [KILLS]"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from alexnet_tf.runs import Run
from benchmarks.common import command

# The demo on the fast kernels, saving after every step so that many kills land inside a save.
OPTIONS = ["--train.epochs", 6, "--optimizer.schedule", "plateau", "--optimizer.patience", 1]


def outcome(run: Run) -> tuple[bytes, list[dict]]:
    with np.load(max(run.checkpoints.glob("step-*"))) as arrays:
        weights = b"".join(arrays[name].tobytes() for name in arrays if name != "state")
    return weights, [{key: value for key, value in row.items() if "second" not in key} for row in run.metrics()]


def main() -> None:
    kills, rng, inside_save = int(sys.argv[1]) if len(sys.argv) > 1 else 30, random.Random(0), 0
    with tempfile.TemporaryDirectory() as folder:
        calm, killed = Run(Path(folder, "calm")), Run(Path(folder, "killed"))
        subprocess.run(command("train", *OPTIONS, "--out", calm.path), capture_output=True, check=True)
        words = command("train", *OPTIONS, "--runtime.checkpoint_minutes", "1e-9", "--out", killed.path)
        for number in range(kills):
            with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
                before = max(killed.checkpoints.glob("step-*"), default=None)
                if number % 6 == 0:  # while it starts up
                    time.sleep(rng.uniform(0, 6))
                else:
                    while max(killed.checkpoints.glob("step-*"), default=None) == before and process.poll() is None:
                        time.sleep(0.02)
                    time.sleep(rng.uniform(0, 1))
                assert process.poll() is None, "the run ended before every kill was made"
                process.kill()
            inside_save += any(killed.path.rglob(".partial-*"))
        epochs = len(killed.metrics())
        subprocess.run(words, capture_output=True, check=True)
        same = [ours == theirs for ours, theirs in zip(outcome(killed), outcome(calm), strict=True)]
    print(f"{kills} kills over {epochs} epochs, {inside_save} inside a save. Same weights, metrics: {same}")


if __name__ == "__main__":
    main()
