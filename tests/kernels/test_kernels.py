import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis.strategies import integers, sampled_from

from alexnet_tf import AlexNet
from alexnet_tf.devices import has_bfloat16
from alexnet_tf.kernels import cells, ops, winograd
from alexnet_tf.kernels.forward import forward
from alexnet_tf.kernels.plan import Plan
from tests.helpers import TINY_MODEL, relative_error


def normal(*shape, seed=0):
    return tf.constant(np.random.default_rng(seed).normal(size=shape), tf.float32)


def assert_same_with_gradients(ours, theirs, *inputs):
    results = []
    for function in (ours, theirs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            output = function(*inputs)
        results.append([output, *tape.gradient(output, inputs, normal(*output.shape, seed=9))])
    for received, expected in zip(*results, strict=True):
        assert received.shape == expected.shape
        assert relative_error(received, expected) < 1e-4


def in_space_first(function):
    return lambda x, *rest: tf.transpose(function(tf.transpose(x, [1, 2, 0, 3]), *rest), [2, 0, 1, 3])


@settings(max_examples=30)
@given(integers(2, 32), sampled_from([3, 5]), integers(1, 7), integers(2, 20), integers(2, 20))
@example(27, 5, 4, 48, 128)
@example(13, 3, 4, 256, 384)
def test_winograd(side, taps, batch, depth, filters):
    x, kernel = tf.nn.relu(normal(batch, side, side, depth) + 1), normal(taps, taps, depth, filters, seed=1)
    assert_same_with_gradients(in_space_first(winograd.convolve), lambda x, k: tf.nn.conv2d(x, k, 1, "SAME"), x, kernel)


@given(integers(12, 40), integers(12, 40), integers(1, 11), integers(2, 5))
@example(227, 227, 11, 4)
def test_strided_convolution_over_cells(height, width, side, stride):
    def ours(x, kernel):
        return cells.convolve(cells.to_cells(x, side, stride), kernel, stride)

    def theirs(x, kernel):  # in float32 without AVX-512, oneDNN gets a strided 1x1 kernel's gradient wrong
        exact = tf.nn.conv2d(tf.cast(x, tf.float64), tf.cast(kernel, tf.float64), stride, "VALID")
        return tf.cast(exact, tf.float32)

    assert_same_with_gradients(ours, theirs, normal(2, height, width, 3), normal(side, side, 3, 5, seed=1))


@settings(max_examples=6)
@given(integers(1, 9), integers(3, 50), sampled_from([(2.0, 1e-4, 80), (1.0, 0.01, 5)]))
def test_fused_norm(side, depth, constants):
    k, alpha, scale = constants
    assert_same_with_gradients(
        lambda z, bias: ops.bias_relu_norm(z, bias, k, alpha),
        lambda z, bias: tf.nn.lrn(tf.nn.relu(z + bias), 2, k, alpha, 0.75),
        scale * normal(3, side, side, depth),
        normal(depth, seed=1),
    )


@given(integers(1, 9), integers(1, 130))
def test_plain_norm(side, depth):
    x = tf.nn.relu(80 * normal(3, side, side, depth))
    assert_same_with_gradients(lambda x: ops.plain_norm(x, 2.0, 1e-4), lambda x: tf.nn.lrn(x, 2, 2, 1e-4, 0.75), x)


@given(integers(3, 16), integers(1, 7), integers(1, 9), sampled_from([2, 3]))
def test_pool(side, batch, depth, window):
    ours = in_space_first(lambda x: ops.pool_space_first(x, window))
    assert_same_with_gradients(
        ours, lambda x: tf.nn.max_pool2d(x, window, 2, "VALID"), normal(batch, side, side, depth)
    )


@given(integers(1, 200), sampled_from([-9.0, 0.0, 9.0]))
def test_sparse_row_product(length, shift):
    row, matrix = tf.nn.relu(normal(1, length) + shift), normal(length, 7, seed=1)
    assert relative_error(ops.sparse_row_product(row, tf.Variable(matrix)), row @ matrix) < 1e-4


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"crop": 70, "stride": 4, "kernels": [11, 5, 3, 3, 3], "padding": [0, 3]},
        {"lrn": "across"},
        {"towers": 1, "lrn": "none", "pool": 2},
        {"activation": "tanh", "widths": [4, 8, 8, 0, 8], "kernels": [3, 7, 3, 1, 2]},
    ],
)
@pytest.mark.parametrize("batch", [1, 7])
def test_every_way_of_running_the_graph_agrees_with_keras(changes, batch):
    model = AlexNet(5, seed=0, **TINY_MODEL | changes)
    images = 128 + 50 * normal(batch, *model.input_shape[1:])
    for plan in (Plan("standard"), Plan("fast", portable=batch == 1)):
        assert relative_error(forward(model, images, plan=plan)[0], model(images)) < 1e-4


@pytest.mark.parametrize("plan", [Plan(kernels, precision="mixed_bfloat16") for kernels in ("standard", "fast")])
def test_bfloat16_stays_near_float32_with_its_gradients(plan):
    model = AlexNet(5, seed=0, **TINY_MODEL | {"crop": 70, "stride": 4, "kernels": [11, 5, 3, 3, 3]})
    images, results = 128 + 50 * normal(4, 70, 70, 3), []
    for each in (plan, Plan("standard")):
        with tf.GradientTape() as tape:
            (logits,) = forward(model, images, plan=each, noise=lambda _: tf.ones(32))
        results.append([logits, *tape.gradient(logits, [model.get_layer(n).kernel for n in ("conv1_a", "conv4_b")])])
    errors = [relative_error(*pair) for pair in zip(*results, strict=True)]
    limit = 0.04 if has_bfloat16(1) else 0.08  # an emulated product has twice the rounding error
    assert 1e-4 < errors[0] < limit and max(errors) < 0.3, errors


def test_a_layer_that_is_not_recognised_runs_as_keras_runs_it():
    class Sign(keras.layers.ReLU):
        def call(self, x, training=False):
            return -x if training else x

    def alter(layer):
        changes = {"conv2_a": {"activation": "sigmoid"}, "conv3_b": {"dilation_rate": 2}, "fc7": {"activation": "tanh"}}
        kind = Sign if layer.name == "relu1_b" else type(layer)
        return kind.from_config(layer.get_config() | changes.get(layer.name, {}))

    model = keras.models.clone_model(AlexNet(5, seed=0, **TINY_MODEL | {"dropout": 0}), clone_function=alter)
    images = 128 + 50 * normal(2, 16, 16, 3)
    for noise in (None, tf.ones_like):
        (received,) = forward(model, images, plan=Plan("fast"), noise=noise)
        assert relative_error(received, model(images, training=noise is not None)) < 1e-4


def test_no_path_reaches_onednns_reference_loop():
    """Run directly, this conv1 does on a CPU with only AVX2."""
    script = """
import alexnet_tf, tensorflow as tf
from alexnet_tf.kernels.forward import Plan, forward
model, images = alexnet_tf.AlexNet(2, towers=1, widths=[96, 8, 8, 8, 8], dense=8), tf.zeros([128, 224, 224, 3])
for mode in ("standard", "auto"):
    conv1 = lambda: forward(model, images, ["conv1"], Plan(mode), noise=tf.ones_like)
    tf.function(lambda: tf.gradients(conv1(), model.weights[0].value))()
model.compile("sgd", "sparse_categorical_crossentropy")
model.fit(images, tf.zeros(128), batch_size=128, verbose=0)
"""
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1", "ONEDNN_VERBOSE": "1", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    log = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=120, check=True)
    gradients = [line for line in log.stdout.splitlines() if b"convolution" in line and b"backward_weights" in line]
    assert len(gradients) >= 3
    assert not [line for line in gradients if b",ref:" in line]
