"""CPU kernels for the layers that are bound by memory, not by multiplication."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from alexnet_tf.nn.layers import LRN_BETA, LRN_RADIUS

compiled = tf.function(jit_compile=True, autograph=False)
_GATHER_MAX_SHARE = 0.5  # gathering copies, so it loses when most inputs are non-zero
_GATHER_PARTS = 8  # so that a part's rows are still in cache when they are multiplied


@tf.custom_gradient
def add_bias(z: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    return tf.nn.bias_add(z, tf.cast(bias, z.dtype)), lambda dy: (dy, _channel_sums(dy))


def _channel_sums(maps: tf.Tensor) -> tf.Tensor:
    """As a product along long rows: TensorFlow's own sum over a few channels takes up to ten times as long."""
    rows = tf.reshape(maps, [-1, tf.shape(maps)[2] * maps.shape[3]])
    sums = tf.ones([1, tf.shape(rows)[0]], maps.dtype) @ rows
    return tf.reduce_sum(tf.reshape(tf.cast(sums, tf.float32), [-1, maps.shape[3]]), 0)


def bias_relu_norm(z: tf.Tensor, bias: tf.Tensor, k: float, alpha: float) -> tf.Tensor:
    """LRN(ReLU(z + bias)) in one pass each way. Channels are last; the other axes may be in any order."""

    @tf.custom_gradient
    def fused(z: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        y = _norm_forward(z, bias, k, alpha)

        def gradient(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            dz = _norm_backward(z, bias, y, dy, k, alpha)
            return dz, _channel_sums(dz)

        return y, gradient

    return fused(z, bias)


@compiled
def _norm_forward(z: tf.Tensor, bias: tf.Tensor, k: float, alpha: float) -> tf.Tensor:
    x = tf.nn.relu(tf.cast(z, tf.float32) + bias)
    return tf.cast(divided(x, k + alpha * _window_sum(x * x)), z.dtype)


@compiled
def _norm_backward(z: tf.Tensor, bias: tf.Tensor, y: tf.Tensor, dy: tf.Tensor, k: float, alpha: float) -> tf.Tensor:
    x = tf.nn.relu(tf.cast(z, tf.float32) + bias)
    root = tf.math.rsqrt(k + alpha * _window_sum(x * x))
    y, dy = tf.cast(y, tf.float32), tf.cast(dy, tf.float32)
    dx = dy * root * tf.sqrt(root) - 2 * alpha * LRN_BETA * x * _window_sum(dy * y * root * root)
    return tf.cast(tf.where(x > 0, dx, 0.0), z.dtype)


def _window_sum(x: tf.Tensor) -> tf.Tensor:
    padded = tf.pad(x, [[0, 0]] * 3 + [[LRN_RADIUS, LRN_RADIUS]])
    return tf.add_n([padded[..., start : start + x.shape[-1]] for start in range(2 * LRN_RADIUS + 1)])


def plain_norm(maps: tf.Tensor, k: float, alpha: float) -> tf.Tensor:
    """LRN without XLA: the window as a banded matrix, and roots in place of the op's power."""
    x, depth = tf.cast(maps, tf.float32), maps.shape[-1]
    sums = tf.reshape(tf.square(x), [-1, depth]) @ band(depth, alpha)
    return tf.cast(divided(x, tf.reshape(tf.nn.bias_add(sums, tf.fill([depth], k)), tf.shape(x))), maps.dtype)


def band(depth: int, alpha: float) -> tf.Tensor:
    """[depth, depth]: a product with it gives alpha times the sum over each of LRN's windows."""
    return tf.constant(alpha * (np.tri(depth, k=LRN_RADIUS) - np.tri(depth, k=-LRN_RADIUS - 1)), tf.float32)


def divided(x: tf.Tensor, base: tf.Tensor) -> tf.Tensor:
    """`x / base ** 0.75`, without a logarithm."""
    root = tf.math.rsqrt(base)
    return x * root * tf.sqrt(root)


def pool(maps: tf.Tensor, side: int) -> tf.Tensor:
    return tf.nn.max_pool2d(maps, side, 2, "VALID")


def pool_space_first(maps: tf.Tensor, side: int) -> tf.Tensor:
    """Max-pool [height, width, batch, channels] as one image with batch * channels channels."""
    height, width, _, depth = maps.shape
    pooled = pool(tf.reshape(maps, [1, height, width, -1]), side)
    return tf.reshape(pooled, [(height - side) // 2 + 1, (width - side) // 2 + 1, -1, depth])


def sparse_row_product(row: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """`row @ matrix` for one row, reading only the weights that meet a non-zero input."""
    matrix = tf.convert_to_tensor(matrix)  # gathering from a variable makes every later read of it a copy
    used = tf.where(row[0] != 0)[:, 0]

    def gathered() -> tf.Tensor:
        parts = [used[start::_GATHER_PARTS] for start in range(_GATHER_PARTS)]
        return tf.add_n([tf.gather(row, part, axis=1) @ tf.gather(matrix, part) for part in parts])

    return tf.cond(tf.size(used) < int(_GATHER_MAX_SHARE * row.shape[1]), gathered, lambda: row @ matrix)
