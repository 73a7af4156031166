"""The network from pixels to probabilities, in the few plain ops that every converter and runtime has."""

from collections.abc import Callable, Sequence
from functools import partial

import keras
import tensorflow as tf

from alexnet_tf.data.pipeline.crops import corners, with_border
from alexnet_tf.inference.classifier import Classifier
from alexnet_tf.kernels import cells, ops
from alexnet_tf.kernels.recognition import is_recognised
from alexnet_tf.nn.layers import LocalResponseNorm
from alexnet_tf.serving.resizing import resize_by_products

Maps = Callable[[tf.Tensor], tf.Tensor]


def pixels_to_probabilities(
    classifier: Classifier, *, any_size: bool, channels_last: bool, fed: Sequence[keras.Variable] = ()
) -> Callable:
    """A traced function of stored squares, or of pictures of any size, for a runtime with that order of axes.

    The weights in `fed` are further inputs, after the pixels.
    """
    data, crop = classifier.config.data, classifier.config.model.crop

    def simplify(layer: keras.Layer) -> keras.Layer:
        function = _replacement(layer, channels_last)
        return keras.layers.Lambda(function, layer.output.shape[1:]) if function else layer

    model = keras.models.clone_model(classifier.model, clone_function=simplify)
    ((top, left),) = corners(data.size + 2 * data.border - crop, 1)

    def classify(pixels: tf.Tensor, *weights: tf.Tensor) -> dict[str, tf.Tensor]:
        images = tf.cast(pixels, tf.float32)
        squares = with_border(resize_by_products(images, data) if any_size else images, data.border)
        with keras.StatelessScope(list(zip(fed, weights, strict=True))):
            logits = model(tf.slice(squares, [0, top, left, 0], [-1, crop, crop, 3]))
        return {"probabilities": tf.nn.softmax(logits)}

    side = None if any_size else data.size
    inputs = [tf.TensorSpec(weight.shape, name=f"weights{number}") for number, weight in enumerate(fed)]
    return tf.function(classify, [tf.TensorSpec([None, side, side, 3], tf.uint8, "pixels"), *inputs], autograph=False)


def _replacement(layer: keras.Layer, channels_last: bool) -> Maps | None:
    if not is_recognised(layer):
        return None
    if isinstance(layer, LocalResponseNorm):  # the runtimes' own op is slow, and accelerators lack it
        return partial(_banded_norm, layer, channels_last)
    if isinstance(layer, keras.layers.Flatten):  # a shape read at run time splits an accelerator's graph
        return lambda maps: tf.reshape(maps, [-1, layer.output.shape[1]])
    if isinstance(layer, keras.layers.Conv2D) and layer.strides[0] > 1 and layer.padding == "valid":
        return partial(_strided_convolution, layer, channels_last)
    return None


def _banded_norm(layer: LocalResponseNorm, channels_last: bool, maps: tf.Tensor) -> tf.Tensor:
    depth, squares = maps.shape[-1], maps * maps
    band = ops.band(depth, layer.alpha)
    # A product gets the int8 scale for each position that squares need; but with channels first, two transposes.
    sums = squares @ band if channels_last else tf.nn.conv2d(squares, band[None, None], 1, "VALID")
    return ops.divided(maps, tf.nn.bias_add(sums, tf.fill([depth], layer.k)))


def _strided_convolution(layer: keras.layers.Conv2D, channels_last: bool, images: tf.Tensor) -> tf.Tensor:
    """Kernels that read channels by the vector waste most of it on three, so they are given cells."""
    side, stride = layer.kernel_size[0], layer.strides[0]
    if channels_last:
        return tf.nn.bias_add(cells.convolve(cells.to_cells(images, side, stride), layer.kernel, stride), layer.bias)
    return tf.nn.bias_add(tf.nn.conv2d(images, layer.kernel, stride, "VALID"), layer.bias)
