"""Telling when a picture is unlike the training set: its largest logit is lower than those of nearly all its kind."""

import math
import zipfile

import keras
import numpy as np
import tensorflow as tf

from alexnet_tf.config import Config
from alexnet_tf.data.listing import digest
from alexnet_tf.data.store.split import Split
from alexnet_tf.errors import UserError
from alexnet_tf.evaluation.views import run_crops
from alexnet_tf.files import atomic
from alexnet_tf.kernels.plan import Plan
from alexnet_tf.nn.stages import layer_table
from alexnet_tf.runs import Run

ONE_FALSE_ALARM_IN = 20
_FILE = "familiar.npz"
_MIN_PICTURES, _MAX_PICTURES = 300, 1500
_MAX_MULTIPLICATIONS = 2e11  # a second or two
_BATCH = 64


def alarm_limit(usual: np.ndarray) -> float:
    """The value that at most one in twenty new pictures falls under, if they are like those that gave `usual`."""
    return float(np.sort(usual)[(len(usual) + 1) // ONE_FALSE_ALARM_IN - 1])


def sample_size(model: keras.Model) -> int:
    multiplications = sum(row.parameters * math.prod(row.shape[:-1]) for row in layer_table(model))
    return int(np.clip(_MAX_MULTIPLICATIONS / multiplications, _MIN_PICTURES, _MAX_PICTURES))


def record_familiar(run: Run, model: keras.Model, config: Config, validation: Split) -> None:
    """Store what the mark needs, for `model` as it is saved. Too few validation pictures cannot set a limit."""
    if len(validation) + 1 < ONE_FALSE_ALARM_IN or read_limit(run, model) is not None:
        return

    @tf.function(
        input_signature=[tf.TensorSpec([None, validation.size, validation.size, 3], tf.uint8)], autograph=False
    )
    def largest_logits(squares: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(run_crops(model, config, squares, 1, ["fc8"], Plan(config.runtime.kernels, _BATCH))[0], 1)

    sample = validation.subset(validation.spread(sample_size(model)))
    limit = alarm_limit(np.concatenate([largest_logits(squares) for squares in sample.batches(_BATCH)]))
    with atomic(run.path / _FILE) as partial:
        np.savez(partial, limit=limit, weights=_identity(model))


def read_limit(run: Run, model: keras.Model) -> float | None:
    """The least that a familiar picture's largest logit is, if the run has recorded it for these very weights."""
    path = run.path / _FILE
    if not path.exists():
        return None
    try:
        with np.load(path) as record:
            return float(record["limit"]) if record["weights"] == _identity(model) else None
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile):
        raise UserError(f"{path} is damaged: delete it, and repeat the `train` command to write it again") from None


def _identity(model: keras.Model) -> str:
    """Any training step moves fc8's biases, and so does a temperature."""
    return digest(model.get_layer("fc8").bias.numpy().tobytes())
