"""The network of Krizhevsky, Sutskever and Hinton (2012), Figure 2."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import layers

from alexnet_tf.config import Config, ModelConfig
from alexnet_tf.errors import UserError
from alexnet_tf.nn.initializers import initializers
from alexnet_tf.nn.layers import LocalResponseNorm, Logits, PaperDropout, StridedConv2D, SubtractMean, TowerHalf

IMAGENET_MEAN = (122.7, 116.7, 104.0)
IMAGENET_LIGHTING = ((68.7, 70.2, 72.1), (-26.5, -0.9, 26.0), (8.2, -16.1, 7.8))

Towers = list[keras.KerasTensor]


def AlexNet(
    num_classes: int = 1000,
    *,
    classes: Sequence[str] | None = None,
    mean: Sequence[float] = IMAGENET_MEAN,
    lighting: Sequence[Sequence[float]] = IMAGENET_LIGHTING,
    seed: int | None = None,
    **settings: Any,
) -> keras.Model:
    """Build AlexNet: RGB 0-255 in, logits out. `settings` are the `model.*` ones, such as `crop=227`."""
    config = Config.of({f"model.{key}": value for key, value in settings.items()}).model
    check_crop(config)
    parts = _Parts(config, seed)

    images = keras.Input((config.crop, config.crop, 3), name="images")
    x = SubtractMean(mean, lighting, config.pixel_scale, name="centre")(images)
    x = layers.ZeroPadding2D((config.padding, config.padding), name="pad")(x)

    towers = parts.pool(1, parts.norm(1, parts.conv(1, [x] * config.towers)))  # 55x55, then 27x27x48 each
    towers = parts.pool(2, parts.norm(2, parts.conv(2, towers)))  # 27x27, then 13x13x128 each
    towers = parts.conv(3, [_join("join2", towers)] * config.towers)  # 13x13x192: each reads both towers
    if config.widths[3]:
        towers = parts.conv(4, towers)  # 13x13x192
    towers = parts.pool(5, parts.conv(5, towers))  # 13x13, then 6x6x128 each

    x = layers.Flatten(name="flatten")(_join("join5", towers))  # 9216
    x = parts.dense(7, parts.dense(6, x))  # 4096: both halves read everything, so one layer holds them
    logits = Logits(len(classes or ()) or num_classes, classes, name="fc8", **parts.start(8))(x)
    return keras.Model(images, logits, name="alexnet")


class _Parts:
    """Makes the numbered layers, a separate one for each tower: conv1_a, conv1_b, and so on."""

    def __init__(self, config: ModelConfig, seed: int | None) -> None:
        self.config = config
        self.start = initializers(config.init, seed)

    def conv(self, n: int, towers: Towers) -> Towers:
        width, side = self.config.widths[n - 1], self.config.kernels[n - 1]
        stride, padding = (self.config.stride, "valid") if n == 1 else (1, "same")
        kind = StridedConv2D if stride > 1 else layers.Conv2D
        towers = _each(f"conv{n}", towers, lambda name: kind(width, side, stride, padding, name=name, **self.start(n)))
        return _each(f"{self.config.activation}{n}", towers, self._activation)

    def norm(self, n: int, towers: Towers) -> Towers:
        def norm(name: str) -> LocalResponseNorm:
            return LocalResponseNorm(self.config.lrn_k, self.config.lrn_alpha, name=name)

        if self.config.lrn == "none":
            return towers
        if self.config.lrn == "tower" or len(towers) == 1:
            return _each(f"norm{n}", towers, norm)
        both = norm(f"norm{n}")(_join(f"seam{n}", towers))
        return [TowerHalf(index, name=f"norm{n}_{letter}")(both) for index, letter in enumerate("ab")]

    def pool(self, n: int, towers: Towers) -> Towers:
        return _each(f"pool{n}", towers, lambda name: layers.MaxPooling2D(self.config.pool, 2, name=name))

    def dense(self, n: int, x: keras.KerasTensor) -> keras.KerasTensor:
        x = layers.Dense(self.config.dense, name=f"fc{n}", **self.start(n))(x)
        x = self._activation(f"{self.config.activation}{n}")(x)
        dropout = PaperDropout if self.config.dropout_scaling == "test" else layers.Dropout
        return dropout(self.config.dropout, name=f"drop{n}")(x)

    def _activation(self, name: str) -> layers.Layer:
        return layers.ReLU(name=name) if self.config.activation == "relu" else layers.Activation("tanh", name=name)


def _each(name: str, towers: Towers, make: Callable[[str], layers.Layer]) -> Towers:
    suffixes = ["_a", "_b"] if len(towers) == 2 else [""]
    return [make(name + suffix)(x) for suffix, x in zip(suffixes, towers, strict=True)]


def _join(name: str, towers: Towers) -> keras.KerasTensor:
    return layers.Concatenate(name=name)(towers) if len(towers) == 2 else towers[0]


def check_crop(config: ModelConfig) -> None:
    side = 1
    for _ in range(3):
        side = 2 * (side - 1) + config.pool
    least = (side - 1) * config.stride + config.kernels[0] - sum(config.padding)
    if config.crop < least:
        raise UserError(
            f"model.crop is {config.crop}, but this network needs at least {least} pixels: "
            "for small images use --config cifar10"
        )
