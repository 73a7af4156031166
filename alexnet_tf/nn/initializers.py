"""Initial weights and biases (section 5)."""

from collections.abc import Callable

import numpy as np
from keras.initializers import Constant, HeNormal, Initializer, RandomNormal


def initializers(scheme: str, seed: int | None) -> Callable[[int], dict[str, Initializer]]:
    """A function from a layer's number to the initializer arguments of a Keras layer."""
    seeds = np.random.default_rng(seed)

    def for_layer(n: int) -> dict[str, Initializer]:
        # An initializer repeats its values, so towers that shared one, or a seed, would start equal.
        own_seed = None if seed is None else int(seeds.integers(2**31 - 2))
        if scheme == "he" and n < 8:
            return {"kernel_initializer": HeNormal(own_seed)}
        deviation = 0.03 if scheme == "paper" and n in (3, 4, 5) else 0.01
        return {
            "kernel_initializer": RandomNormal(0, deviation, own_seed),
            "bias_initializer": Constant(1.0 if n in (2, 4, 5, 6, 7) else 0.0),
        }

    return for_layer
