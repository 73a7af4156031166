"""The training input alone, with no network: python -m benchmarks.feeding PHOTOS"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from alexnet_tf.config import Config
from alexnet_tf.data.sources import open_source
from alexnet_tf.data.store import prepared
from alexnet_tf.startup import load_tensorflow
from benchmarks.common import hardware, rate, spread, subset

IMAGES = 1200
CASES = {  # settings, and the batch
    "raw": ({}, 1024),
    "jpeg": ({}, 1024),
    "photos": ({"data.size": 144, "model.crop": 128, "augment.min_area": 0.25}, 64),
    "cifar10": ({"data.size": 32, "model.crop": 32, "data.border": 3}, 256),
}


def start_worker(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    load_tensorflow()
    from alexnet_tf.memory import use_huge_pages

    use_huge_pages()  # as training does


@cache
def training_input(folder: Path, case: str) -> Any:
    from alexnet_tf.data.pipeline.batches import TrainingInput

    settings, batch_size = CASES[case]
    config = Config.of(settings | {"data.holdout": 0.02})
    os.environ["ALEXNET_TF_CACHE"] = str(folder / case)
    prepared.RAW_LIMIT = 0 if case == "jpeg" else sys.maxsize
    split = prepared.prepare(open_source(str(folder / "photos")), config.data).splits["train"]
    return TrainingInput(split, config, [[1.0] * 3] * 3, batch_size)


@cache
def plain_dataset(folder: Path) -> Any:
    """The usual ImageNet input, on TFRecords of the same JPEGs, without lighting."""
    import tensorflow as tf

    source, paths = training_input(folder, "jpeg"), [str(folder / f"{n}.tfrecord") for n in range(4)]
    shards = [path.read_bytes() for path in source.split.shards]
    for number, path in enumerate(paths):
        with tf.io.TFRecordWriter(path) as writer:
            for shard, offset, length, label in source.split.rows[["shard", "offset", "length", "label"]][number::4]:
                example = tf.train.Example()
                example.features.feature["jpeg"].bytes_list.value.append(shards[shard][offset : offset + length])
                example.features.feature["label"].int64_list.value.append(label)
                writer.write(example.SerializeToString())
    fields = {"jpeg": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
    size, crop = source.split.size, source.config.model.crop

    def augment(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        example = tf.io.parse_single_example(record, fields)
        window = tf.concat([tf.random.uniform([2], 0, size - crop + 1, tf.int32), [crop, crop]], 0)
        image = tf.ensure_shape(tf.io.decode_and_crop_jpeg(example["jpeg"], window, channels=3), [crop, crop, 3])
        return tf.image.random_flip_left_right(image), example["label"]

    records = tf.data.TFRecordDataset(paths, num_parallel_reads=tf.data.AUTOTUNE).repeat().shuffle(IMAGES)
    images = records.map(augment, tf.data.AUTOTUNE, deterministic=False)
    return images.batch(source.batch_size, drop_remainder=True).prefetch(2)


def measure(folder: Path, case: str, seconds: float) -> tuple[float, float]:
    """Images per second, and microseconds of CPU time for each."""
    source = training_input(folder, "jpeg" if case == "plain" else case)
    batches = iter(plain_dataset(folder) if case == "plain" else source.dataset(0, 2**40))
    rate(batches.get_next, source.batch_size, seconds / 3)  # fills the buffers and lets tf.data tune itself
    wall, cpu = time.perf_counter(), time.process_time()
    speed = rate(batches.get_next, source.batch_size, seconds)
    return speed, (time.process_time() - cpu) / (time.perf_counter() - wall) / speed * 1e6


def python_microseconds(folder: Path) -> float:
    """For each image: all that Python does for a step, with the handing over of its arrays to TensorFlow."""
    import tensorflow as tf

    source = training_input(folder, "jpeg")

    def plan(step: int) -> list:
        return tf.nest.flatten(source.plan(int(step), slice(None)))

    types = [column.dtype for column in plan(0)]
    plans = iter(tf.data.Dataset.range(2**40).map(lambda step: tf.numpy_function(plan, [step], types)))
    return 1e6 / rate(plans.get_next, source.batch_size, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help=f"a folder for each class, with {IMAGES:,} photos or more in all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.5)
    options = parser.parse_args()

    def worker(cores: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_worker, (cores,))

    workers = {"two cores": worker(2), "one core": worker(1)}
    trials = [(case, "two cores") for case in [*CASES, "plain"]] + [("raw", "one core"), ("jpeg", "one core")]
    speeds, costs = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary:
        folder = subset(options.photos, Path(temporary, "photos"), train=IMAGES).parent
        for case, who in trials * options.rounds:
            speed, cost = workers[who].submit(measure, folder, case, options.seconds).result()
            speeds[case, who].append(speed)
            costs[case, who].append(cost)
        python = workers["two cores"].submit(python_microseconds, folder).result()

    print(f"{hardware()}\n\n| input | images/s | CPU µs per image |\n|---|--:|--:|")
    for trial in sorted(trials):
        print(f"| {', '.join(trial)} | {spread(speeds[trial])} | {spread(costs[trial])} |")
    print(f"\nPython, at batch 1,024: {python:.2f} µs per image")
    pairs = [("jpeg", ("plain", "two cores"))] + [(case, (case, who)) for case, who in trials if who != "two cores"]
    for case, other in pairs:
        ratio = statistics.median(speeds[case, "two cores"]) / statistics.median(speeds[other])
        print(f"{case}, two cores, against {', '.join(other)}: {ratio:.2f}x")


if __name__ == "__main__":
    main()
