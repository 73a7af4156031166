import os
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from alexnet_tf import AlexNet
from alexnet_tf.config import Config, RuntimeConfig
from alexnet_tf.data.pipeline.batches import Batch
from alexnet_tf.data.pipeline.parcels import prefetched
from alexnet_tf.runtime import Runtime
from alexnet_tf.training.dealing import distributed
from alexnet_tf.training.feeds import ImageFeed
from alexnet_tf.training.optimizer import Knobs
from alexnet_tf.training.trainer import StepResult, Trainer
from tests.helpers import TINY_MODEL

BATCH = Batch(tf.fill([4, 16, 16, 3], np.uint8(200)), tf.zeros([4, 3]), tf.zeros([4, 2]), tf.zeros([4], tf.int32))


def make_trainer(**changes):
    config = Config.of({f"model.{key}": value for key, value in TINY_MODEL.items()} | changes)
    feed = ImageFeed(SimpleNamespace(config=config, batch_size=4), None)
    return Trainer(AlexNet(3, seed=0, **TINY_MODEL), config, Runtime(config.runtime), feed)


def step(trainer, recorded_scale):
    trainer.set_loss_scale(recorded_scale)
    return StepResult(*trainer.step(BATCH, Knobs(0, 0.1, 0.9, 0.0)).numpy())


def test_frozen_layers_cost_no_backward_pass():
    def backward_ops(freeze):
        trainer = make_trainer(**{"train.freeze": freeze, "runtime.kernels": "standard"})
        function = tf.function(lambda: trainer.gradients(BATCH, tf.constant(0, tf.int64), 0, tf.constant(1.0)))
        return [op.type for op in function.get_concrete_function().graph.get_operations()].count("Conv2DBackpropFilter")

    assert [backward_ops(freeze) for freeze in (None, "conv3", "conv5")] == [10, 4, 0]


def test_float16_skips_a_step_that_overflows():
    trainer = make_trainer(**{"runtime.precision": "mixed_float16"})
    before = trainer.weights[-1].numpy()
    overflowed = step(trainer, 2.0**40)
    assert (overflowed.overflows, overflowed.loss_scale) == (1, 2.0**39)
    np.testing.assert_array_equal(trainer.weights[-1], before)
    assert step(trainer, 128.0).overflows == 0
    assert not np.array_equal(trainer.weights[-1], before)


def test_a_loss_scale_recorded_in_float16_does_not_reach_float32():
    trainer = make_trainer(**{"runtime.precision": "float32"})
    results = []
    for recorded in (1.0, 2.0**15):
        trainer.start_from(AlexNet(3, seed=0, **TINY_MODEL))
        step(trainer, recorded)
        results.append(trainer.weights[-1].numpy())
    np.testing.assert_array_equal(*results)


@pytest.mark.skipif(not os.path.exists("/proc/self/task"), reason="counts threads")
def test_a_cpus_input_starts_no_thread_to_autotune_it():
    def new_threads(batches):
        before, iterator = set(os.listdir("/proc/self/task")), iter(batches)
        next(iterator)
        return len(set(os.listdir("/proc/self/task")) - before)

    dataset = prefetched(tf.data.Dataset.range(9), 1)
    plain, ahead = (
        distributed(Runtime(RuntimeConfig(replicas=1, xla=xla)), lambda _: dataset) for xla in (False, True)
    )
    counts = [new_threads(batches) for batches in [dataset, plain, ahead] * 2][3:]  # pools start on first use
    assert counts[0] == counts[1] < counts[2]


def test_without_xla_nothing_is_compiled():
    trainer = make_trainer(**{"runtime.xla": False, "runtime.kernels": "fast", "optimizer.name": "muon"})
    graph = tf.function(lambda: trainer._step_replicas(BATCH, Knobs(0, 0.1, 0.9, 0.0), 1.0, 0.0), autograph=False)
    functions = graph.get_concrete_function().graph.as_graph_def().library.function
    assert functions and not any(function.attr["_XlaMustCompile"].b for function in functions)
