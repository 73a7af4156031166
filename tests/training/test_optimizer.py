import numpy as np
import pytest
import tensorflow as tf

from alexnet_tf.config import Config, OptimizerConfig
from alexnet_tf.training.optimizer import Optimizer
from alexnet_tf.training.state import State, learning_rate

GRADIENTS = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)


def descend(gradients, **settings):
    """Where a kernel and a bias, both starting at 1, end."""
    kernel, bias = tf.Variable(tf.ones([1, 3])), tf.Variable(tf.ones([3]))
    optimizer = Optimizer(OptimizerConfig(**settings), [kernel, bias])
    for step, g in enumerate(gradients):
        optimizer.apply([tf.constant(g[None]), tf.constant(g)], tf.constant(0.01), tf.constant(step))
    return kernel.numpy()[0], bias.numpy()


@pytest.mark.parametrize("nesterov", [False, True])
def test_the_papers_rule_with_no_decay_on_biases(nesterov):
    for received, decay in zip(descend(GRADIENTS, nesterov=nesterov), (0.0005, 0), strict=True):
        w, v = np.ones(3), np.zeros(3)
        for g in GRADIENTS:
            v, previous = 0.9 * v - decay * 0.01 * w - 0.01 * g, v
            w = w + (1.9 * v - 0.9 * previous if nesterov else v)
        np.testing.assert_allclose(received, w, atol=2e-6)


def test_decay_acts_inside_the_momentum():
    assert descend(np.zeros((100, 3), np.float32))[0] == pytest.approx(0.99546, abs=1e-5)


def test_adam_is_kerass():
    import keras

    w, adam = keras.Variable(np.ones(3, np.float32)), keras.optimizers.AdamW(0.01, weight_decay=0.1, epsilon=1e-8)
    for g in GRADIENTS:
        adam.apply([tf.constant(g)], [w])
    np.testing.assert_allclose(descend(GRADIENTS, name="adam", weight_decay=0.1)[0], w.numpy(), atol=1e-5)


def test_the_rate_drops_on_a_plateau_three_times_but_not_at_chance():
    def rate(scores, at_chance=False):
        history = [{"val_top1": score, "at_chance": at_chance} for score in scores]
        return learning_rate(Config.of({"optimizer.patience": 2}), State(1, history), 1)

    assert [rate([0.5] * n) for n in (2, 3, 5, 7, 20)] == pytest.approx([1e-2, 1e-3, 1e-4, 1e-5, 1e-5])
    assert rate([0.1, 0.1, 0.2, 0.2, 0.3]) == rate([0.1] * 20, at_chance=True) == 0.01


def test_warm_up_then_cosine_scaled_with_the_batch():
    settings = {"schedule": "cosine", "warmup_epochs": 1, "base_batch_size": 32}
    config = Config.of({f"optimizer.{key}": value for key, value in settings.items()} | {"train.epochs": 3})
    rates = [learning_rate(config, State(step), 10) for step in (0, 9, 10, 20, 30)]
    assert rates == pytest.approx([0.004, 0.04, 0.04, 0.02, 0])
