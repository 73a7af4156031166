"""Starting conv1 as the whitening of the training set's patches, which it would otherwise spend epochs learning."""

import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from alexnet_tf.data.store.split import Split
from alexnet_tf.nn.stages import named_layers

_PICTURES, _PATCHES_A_SIDE = 500, 10
_FLOOR = 0.01  # added to each variance, of scaled pixels, so that noise is not amplified


def whiten_conv1(model: keras.Model, split: Split) -> None:
    """Deal the principal components to the towers in turn, each with both signs, since ReLU keeps only one."""
    towers, centre = named_layers(model, "conv1"), model.get_layer("centre")
    side, step = towers[0].kernel_size[0], split.size // _PATCHES_A_SIDE + 1
    if side > split.size:
        return
    windows = sliding_window_view(split.pixels(split.spread(_PICTURES)), (side, side), axis=(1, 2))
    patches = windows[:, ::step, ::step].transpose(0, 1, 2, 4, 5, 3).reshape(-1, side * side * 3)
    variances, components = np.linalg.eigh(np.cov(patches.T * centre.scale, bias=True))
    filters = (components / np.sqrt(variances + _FLOOR)).T[variances > 1e-6][::-1]  # grey has no colour components
    for index, tower in enumerate(towers):
        kernel = tower.kernel.numpy().reshape(-1, tower.filters)
        own = filters[index :: len(towers)][: tower.filters // 2]
        kernel[:, : 2 * len(own)] = np.concatenate([own, -own]).T
        tower.kernel.assign(kernel.reshape(tower.kernel.shape))
