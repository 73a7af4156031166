"""The update rules. Keras's SGD decays weights outside the momentum, ten times more weakly than the paper."""

import tensorflow as tf

from alexnet_tf.config import OptimizerConfig

_BETA_2, _EPSILON = 0.999, 1e-8


class Optimizer:
    def __init__(self, config: OptimizerConfig, weights: list[tf.Variable]) -> None:
        self.config, self.weights = config, weights
        count = 2 if config.name == "adam" else 1
        self.slots = [[tf.Variable(tf.zeros(w.shape), trainable=False) for _ in range(count)] for w in weights]
        self._update_copy = tf.function(self._update, jit_compile=True, autograph=False)  # one pass over memory

    def apply(self, gradients: list[tf.Tensor], rate: tf.Tensor, step: tf.Tensor) -> None:
        """Update every replica's copy of the weights."""
        arguments = (self.weights, self.slots, gradients, rate, step)
        tf.distribute.get_strategy().extended.update(
            self.weights[0], lambda _, *copy: self._update_copy(*copy), arguments
        )

    def _update(self, weights: list, slots: list, gradients: list, rate: tf.Tensor, step: tf.Tensor) -> None:
        momentum = self.config.momentum
        for w, state, g in zip(weights, slots, gradients, strict=True):
            decay = self.config.weight_decay * w if w.shape.rank > 1 else 0.0
            if self.config.name == "adam":
                t = tf.cast(step + 1, tf.float32)
                mean = state[0].assign(momentum * state[0] + (1 - momentum) * g) / (1 - momentum**t)
                square = state[1].assign(_BETA_2 * state[1] + (1 - _BETA_2) * g * g) / (1 - _BETA_2**t)
                w.assign_sub(rate * (mean / (tf.sqrt(square) + _EPSILON) + decay))
            else:
                push = rate * (g + decay)
                velocity = state[0].assign(momentum * state[0] - push)
                w.assign_add(momentum * velocity - push if self.config.nesterov else velocity)
