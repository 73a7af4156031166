"""A network in PyTorch's and Caffe's layouts, and its transfer into the Keras model."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np

from alexnet_tf.config import Config, Settings
from alexnet_tf.data.sources import imagenet
from alexnet_tf.errors import UserError
from alexnet_tf.nn import AlexNet
from alexnet_tf.nn.stages import named_layers

LAYERS = ("conv1", "conv2", "conv3", "conv4", "conv5", "fc6", "fc7", "fc8")


@dataclass
class Foreign:
    kernels: list[np.ndarray]  # for LAYERS: out-in-height-width, then out-in; conv1 takes RGB
    biases: list[np.ndarray]
    mean: Sequence[float]
    settings: Settings

    def config(self) -> Config:
        if [kernel.ndim for kernel in self.kernels] != [4] * 5 + [2] * 3:
            raise UserError("these are not AlexNet's weights: expected five convolutions and three dense layers")
        shape = {
            "model.widths": [len(kernel) // self.settings["model.towers"] for kernel in self.kernels[:5]],
            "model.dense": len(self.kernels[5]),
            "model.dropout_scaling": "train",
            "data.fast_decode": False,  # their authors decoded every pixel
            "data.colour_profiles": False,  # and ignored profiles
        }
        return Config.of(self.settings | shape)

    def model(self, classes: list[str] | None) -> keras.Model:
        count = len(self.biases[-1])
        if classes and len(classes) != count:
            raise UserError(f"the network has {count} outputs, but --classes names {len(classes)}")
        names = classes or (list(imagenet.class_names().values()) if count == 1000 else None)
        model = AlexNet(count, classes=names, mean=self.mean, blank=True, **self.config().model.model_dump())
        try:
            for name, kernel, bias in zip(LAYERS, self.kernels, self.biases, strict=True):
                if name == "fc6":  # they flatten channel by channel, Keras position by position
                    kernel = kernel.reshape(len(kernel), -1, 6, 6).transpose(0, 2, 3, 1).reshape(len(kernel), -1)
                kernel = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T
                towers = named_layers(model, name)
                kernels, biases = (np.split(whole, len(towers), -1) for whole in (kernel, bias))
                for layer, *weights in zip(towers, kernels, biases, strict=True):
                    layer.set_weights(weights)
        except ValueError as error:
            raise UserError(f"these are not AlexNet's weights: {name} has the wrong shape ({error})") from None
        return model
