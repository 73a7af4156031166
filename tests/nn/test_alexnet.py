import keras
import numpy as np
import pytest
import tensorflow as tf

from alexnet_tf import AlexNet, UserError
from alexnet_tf.kernels.forward import forward
from alexnet_tf.nn.layers import LocalResponseNorm, PaperDropout
from alexnet_tf.nn.stages import layer_table
from tests.helpers import TINY_MODEL

IMAGES = np.random.default_rng(0).uniform(0, 255, (4, 16, 16, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def paper():
    return AlexNet(seed=0)


def test_parameter_count(paper):
    assert paper.count_params() == 60_965_224


@pytest.mark.parametrize("crop", [224, 227])
def test_maps_are_the_papers(crop):
    model = AlexNet(10, crop=crop, dense=8)
    expected = {"conv1": (55, 48), "pool1": (27, 48), "conv2": (27, 128), "pool2": (13, 128), "conv3": (13, 192)}
    for name, (side, depth) in (expected | {"conv4": (13, 192), "conv5": (13, 128), "pool5": (6, 128)}).items():
        for tower in "ab":
            assert model.get_layer(f"{name}_{tower}").output.shape == (None, side, side, depth)


def test_initial_weights(paper):
    layers = ["conv1_a", "conv2_a", "conv3_a", "conv4_b", "conv5_b", "fc6", "fc7", "fc8"]
    kernels, biases = zip(*(paper.get_layer(name).get_weights() for name in layers), strict=True)
    assert [k.std() for k in kernels] == pytest.approx([0.01, 0.01, 0.03, 0.03, 0.03, 0.01, 0.01, 0.01], rel=0.03)
    assert [b.mean() for b in biases] == [0, 1, 0, 1, 1, 1, 1, 0]
    for n in range(1, 6):
        assert not np.array_equal(*(paper.get_layer(f"conv{n}_{tower}").kernel for tower in "ab"))


@pytest.mark.parametrize(
    ("changed", "affected"),
    [
        ("conv1_a", "1a 2a 3a 3b 4a 4b 5a 5b"),
        ("conv2_b", "2b 3a 3b 4a 4b 5a 5b"),
        ("conv3_a", "3a 4a 5a"),
        ("conv4_b", "4b 5b"),
    ],
)
def test_towers_meet_only_where_the_papers_do(changed, affected):
    model = AlexNet(3, seed=1, **TINY_MODEL)
    probe = keras.Model(model.input, {n + t: model.get_layer(f"conv{n}_{t}").output for n in "12345" for t in "ab"})
    before = probe(IMAGES)
    model.get_layer(changed).bias.assign_add(tf.ones_like(model.get_layer(changed).bias))
    after = probe(IMAGES)
    assert [name for name in before if not np.array_equal(before[name], after[name])] == affected.split()


def test_the_identity_start_passes_each_towers_channels_on():
    model = AlexNet(3, seed=0, **TINY_MODEL | {"init": "identity", "widths": [32] * 5})
    for name, first in {"conv2_b": 0, "conv3_a": 0, "conv3_b": 32, "conv5_a": 0}.items():
        kernel = model.get_layer(name).kernel.numpy()
        kernel[1, 1, first + np.arange(32), np.arange(32)] -= 1
        assert kernel.std() == pytest.approx((0.5 / kernel[..., 0].size) ** 0.5, rel=0.05)


def test_lrn_is_the_papers_formula():
    x = np.random.default_rng(0).uniform(0, 200, (2, 3, 3, 9)).astype(np.float32)
    sums = np.stack([np.square(x[..., max(0, i - 2) : i + 3]).sum(-1) for i in range(9)], -1)
    np.testing.assert_allclose(LocalResponseNorm()(x), x / (2 + 1e-4 * sums) ** 0.75, rtol=1e-5)
    assert LocalResponseNorm()(np.full((1, 1, 1, 9), 100.0)).numpy()[0, 0, 0, 4] == pytest.approx(23.237, abs=1e-3)


def test_dropout_is_unscaled_in_training_and_halved_at_test():
    ones = np.ones((8, 100), np.float32)
    assert set(np.unique(PaperDropout(0.5)(ones, training=True))) == {0, 1}
    assert set(np.unique(PaperDropout(0.5)(ones))) == {0.5}


@pytest.mark.parametrize(("scaling", "factor"), [("test", 1), ("train", 2)])
def test_the_training_graph_scales_dropout_as_the_layer_does(scaling, factor):
    model = AlexNet(3, seed=0, **TINY_MODEL | {"dropout": 0.5, "dropout_scaling": scaling})
    noise = np.tile(np.float32([0.1, 0.9]), (4, 16))
    relu, dropped = forward(model, tf.constant(IMAGES), ["relu6", "drop6"], noise=lambda _: noise)
    np.testing.assert_allclose(dropped, relu * (noise > 0.5) * factor)


@pytest.mark.parametrize(
    "loss", ["sparse_categorical_crossentropy", keras.losses.SparseCategoricalCrossentropy(from_logits=True)]
)
def test_plain_compile_and_fit_take_the_outputs_for_logits(loss):
    model, labels = AlexNet(2, seed=0, **TINY_MODEL | {"dropout": 0.0}), np.array([0, 1, 0, 1])
    model.compile("adam", loss)
    losses = model.fit(IMAGES, labels, epochs=20, shuffle=False, verbose=0).history["loss"]
    expected = np.mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(IMAGES)))
    assert losses[-1] < losses[0] and model.evaluate(IMAGES, labels, verbose=0) == pytest.approx(expected, 1e-4)


def test_a_loss_on_probabilities_is_refused_with_the_fix():
    with pytest.raises(UserError, match=r"SparseCategoricalCrossentropy\(from_logits=True\)"):
        AlexNet(2, **TINY_MODEL).compile("adam", keras.losses.SparseCategoricalCrossentropy())


def test_the_layer_table_is_the_papers(paper):
    rows = {row.name: row[1:] for row in layer_table(paper)}
    assert rows["conv1"] == ((55, 55, 96), 34_944, 11) and rows["conv2"] == ((27, 27, 256), 307_456, 51)
    assert rows["conv5"] == ((13, 13, 256), 442_624, 163) and rows["pool5"] == ((6, 6, 256), 0, 195)
    assert rows["fc6"] == ((4096,), 37_752_832, 224)


def test_a_small_crop_is_refused_with_the_preset_to_use():
    with pytest.raises(UserError, match="at least 64 pixels.*cifar10"):
        AlexNet(crop=63)
    assert AlexNet(crop=64, dense=8).get_layer("pool5_a").output.shape[1] == 1


def test_the_saved_model_and_standard_kernels_call_tensorflows_lrn(run):
    model = keras.saving.load_model(run / "model.keras")
    for function in (model, lambda x: forward(model, x)):
        graph = tf.function(function, autograph=False).get_concrete_function(IMAGES).graph
        assert [op.type for op in graph.get_operations()].count("LRN") == 4
    assert type(model.get_layer("conv1_a")) is keras.layers.Conv2D
    assert model.get_layer("fc8").classes == ("blue", "green", "grey", "red")
