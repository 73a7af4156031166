"""`tune`'s pick against a full grid of rates: python -m benchmarks.search CIFAR_TRAIN OUT

The same command resumes.
"""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from alexnet_tf.presets import read_settings
from benchmarks.common import command
from benchmarks.small_runs import ONE_CORE, SMALL, data_and_out, top1, train

SHORT = "--train.epochs 10"
GRID = [float(f"{rate:.3g}") for rate in np.logspace(-5, 0, 11)]


def main() -> None:
    data, out = data_and_out(__doc__)

    def full_run(rate: float) -> float:
        train(data, out / f"rate {rate:g}", f"{SHORT} --optimizer.learning_rate {rate}")
        return top1(out / f"rate {rate:g}")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pick = pool.submit(search, data, out / "search")
        scores = dict(zip(GRID, pool.map(full_run, GRID), strict=True))
    for rate, score in scores.items():
        print(f"grid, rate {rate:<10g}{score:.1%}")
    print(f"tune, rate {pick.result():<10g}{full_run(pick.result()):.1%}")


def search(data: Path, folder: Path) -> float:
    """The rate that `tune` picks. Prints its table, and its memory as each trial starts."""
    words = command("tune", data, "--out", folder, "--tune.learning_rate", "1e-5,1", *f"{SMALL} {SHORT}".split())
    with subprocess.Popen(words, env=ONE_CORE, stderr=subprocess.PIPE, text=True) as process:
        status = Path(f"/proc/{process.pid}/status")
        memory = [re.search(r"VmRSS:\s*(\d+)", status.read_text())[1] for line in process.stderr if "Trial" in line]
    print("MB as each trial starts:", *(int(kilobytes) * 1024 // 10**6 for kilobytes in memory), flush=True)
    return read_settings(folder / "best.yaml")["optimizer.learning_rate"]


if __name__ == "__main__":
    main()
