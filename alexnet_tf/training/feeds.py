"""What the trainer is fed: images, or the stored outputs of its frozen layers."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from alexnet_tf.config import Config
from alexnet_tf.console import progress_bar
from alexnet_tf.data.pipeline.batches import Batch, TrainingInput
from alexnet_tf.data.pipeline.ordered import squares_in_order
from alexnet_tf.data.pipeline.parcels import prefetched, share_of
from alexnet_tf.data.store.split import Split
from alexnet_tf.evaluation.views import run_crops
from alexnet_tf.kernels.forward import forward
from alexnet_tf.kernels.plan import STANDARD, Plan
from alexnet_tf.training.dealing import Share

_BATCH = 64


class ImageFeed:
    def __init__(self, source: TrainingInput, validation: Split) -> None:
        self.source, self.validation = source, validation

    def training_batches(self, start: int, stop: int, share: Share) -> tf.data.Dataset:
        return self.source.dataset(start, stop, *share)

    def validation_batches(self, indices: np.ndarray, size: int, share: Share) -> tf.data.Dataset:
        return squares_in_order(self.validation.subset(indices), size, *share)

    def logits(self, model: keras.Model, batch: Batch, plan: Plan, **options: Any) -> tf.Tensor:
        mean, cutout = model.get_layer("centre").mean, self.source.config.augment.cutout
        return forward(model, lambda: batch.images(mean, cutout), plan=plan, **options)[0]

    def outputs(self, model: keras.Model, squares: tf.Tensor, names: list[str], plan: Plan) -> list[tf.Tensor]:
        return run_crops(model, self.source.config, squares, 1, names, plan)


class FeatureBatch(NamedTuple):
    features: tf.Tensor
    labels: tf.Tensor


class FeatureFeed(ImageFeed):
    """The same pictures in the same order, as `layer` gave them once for their central crops."""

    def __init__(self, source: TrainingInput, validation: Split, layer: str, stored: list[np.ndarray]) -> None:
        super().__init__(source, validation)
        self.layer, (self.trained, self.held_out) = layer, stored

    def training_batches(self, start: int, stop: int, share: Share) -> tf.data.Dataset:
        columns = FeatureBatch(self.trained, self.source.split.labels)
        return _gather(columns, self.source.indices, range(start, stop), share)

    def validation_batches(self, indices: np.ndarray, size: int, share: Share) -> tf.data.Dataset:
        padded = np.pad(indices, (0, -len(indices) % size), "edge").reshape(-1, size)
        return _gather(self.held_out, padded.__getitem__, range(len(padded)), share)

    def logits(self, model: keras.Model, batch: Any, plan: Plan, **options: Any) -> tf.Tensor:
        return forward(model, None, plan=plan, known={self.layer: batch.features}, **options)[0]

    def outputs(self, model: keras.Model, features: tf.Tensor, names: list[str], plan: Plan) -> list[tf.Tensor]:
        return forward(model, None, names, plan, known={self.layer: features})

    def further(self, model: keras.Model, chosen: list[np.ndarray], layer: str) -> list[np.ndarray]:
        """A later layer's outputs, for `chosen` training and validation pictures."""
        pairs = zip((self.trained, self.held_out), chosen, strict=True)
        return [self.outputs(model, stored[indices], [layer], STANDARD)[0].numpy() for stored, indices in pairs]


def store_features(model: keras.Model, config: Config, splits: list[Split], layer: str) -> list[np.ndarray]:
    """`layer`'s output for the central crop of each picture of each split."""
    plan = Plan(config.runtime.kernels, _BATCH, xla=config.runtime.xla)
    describe = tf.function(lambda squares: run_crops(model, config, squares, 1, [layer], plan)[0], autograph=False)
    stored = []
    with progress_bar("features", sum(map(len, splits)), unit=" images") as bar:
        for split in splits:
            parts = []
            for squares in squares_in_order(split, _BATCH):
                parts.append(describe(squares).numpy())
                bar.update(_BATCH)
            stored.append(np.concatenate(parts)[: len(split)])
    return stored


def _gather(
    columns: FeatureBatch | np.ndarray, rows: Callable[[int], np.ndarray], steps: range, share: Share
) -> tf.data.Dataset:
    """The `rows` of each step, from arrays in memory."""
    own = share_of(len(rows(steps.start)), share.worker, share.workers)
    count = (own.stop - own.start) // share.replicas

    def batches() -> Iterator[FeatureBatch | np.ndarray]:
        for step in steps:
            for part in np.split(rows(step)[own], share.replicas):
                yield tf.nest.map_structure(lambda column, part=part: column[part], columns)

    spec = tf.nest.map_structure(lambda column: tf.TensorSpec([count, *column.shape[1:]], column.dtype), columns)
    return prefetched(tf.data.Dataset.from_generator(batches, output_signature=spec), share.replicas)
