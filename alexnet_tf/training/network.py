"""From settings and prepared data to a network that is ready for its first step."""

import math
from dataclasses import dataclass

import keras

from alexnet_tf.config import Config
from alexnet_tf.console import say
from alexnet_tf.data.listing import digest
from alexnet_tf.data.pipeline.batches import TrainingInput
from alexnet_tf.data.pipeline.lighting import pixel_statistics
from alexnet_tf.data.store.prepared import Prepared
from alexnet_tf.errors import UserError
from alexnet_tf.nn import AlexNet
from alexnet_tf.nn.saving import load_model
from alexnet_tf.runs import Run, is_run
from alexnet_tf.runtime import Runtime
from alexnet_tf.training.feeds import FeatureFeed, ImageFeed, store_features
from alexnet_tf.training.trainer import Trainer
from alexnet_tf.training.whitening import whiten_conv1
from alexnet_tf.weights.catalog import PUBLISHED
from alexnet_tf.weights.published import open_run

_MAX_FEATURE_BYTES = 2**31
_HEAD_PICTURES = 5000  # of each split, to fit the last layer on where the rest is trained too
_HEAD_INPUT = "drop7"


@dataclass
class Setup:
    data: Prepared
    model: keras.Model  # plain, and as it starts
    trainer: Trainer
    inputs: dict[str, str]  # what the run's result depends on, besides its settings


def set_up(config: Config, runtime: Runtime, data: Prepared, run: Run | None = None) -> Setup:
    statistics = pixel_statistics(data.splits["train"])
    donor, origin = _donor(config, run)
    mean = donor.get_layer("centre").mean if donor else statistics.mean
    options = {"classes": data.classes, "seed": config.train.seed, **config.model.model_dump()}
    model = AlexNet(mean=mean, lighting=statistics.lighting, blank=donor is not None, **options)
    source = TrainingInput(data.splits["train"], config, statistics.lighting, _batch_size(config, data, runtime))
    feed = ImageFeed(source, data.splits["validation"])
    if donor:
        is_resumed = bool(run and run.checkpoint_files())
        feed = _take_over(donor, model, config, feed, fits_head=not is_resumed)
    elif config.train.whiten:
        whiten_conv1(model, data.splits["train"])
    return Setup(data, model, Trainer(model, config, runtime, feed), {"the data": data.fingerprint(), "--init": origin})


def _donor(config: Config, run: Run | None) -> tuple[keras.Model | None, str]:
    """The model to start from, and its mark. A run that has a model of its own can outlive its starting run."""
    name = config.train.init
    if not name:
        return None, "none"
    if run and run.model_file.exists() and run.checkpoint_files():
        is_other = name in PUBLISHED and name != run.config().train.init
        if not is_other and not is_run(Run(name).path):
            return load_model(run), run.manifest()["inputs"]["--init"]
    donor = load_model(open_run(name))
    return donor, digest(donor.weights[0].numpy().tobytes())[:12]


def _take_over(donor: keras.Model, model: keras.Model, config: Config, feed: ImageFeed, fits_head: bool) -> ImageFeed:
    """Copy the weights, store what frozen convolutions give, and fit the last layer to any new class."""
    from alexnet_tf.training.finetuning import copy_weights, fit_last_layer  # SciPy is slow to import

    is_new = copy_weights(donor, model)
    splits = [feed.source.split, feed.validation]
    if layer := _stored_layer(model, config, sum(map(len, splits))):
        feed = FeatureFeed(feed.source, feed.validation, layer, store_features(model, config, splits, layer))
    if fits_head and is_new.any():
        say(f"Fitting the last layer to {is_new.sum():,} new class(es)")
        chosen = [split.spread(max(_HEAD_PICTURES, 10 * len(is_new))) for split in splits]
        samples = [split.subset(indices) for split, indices in zip(splits, chosen, strict=True)]
        if isinstance(feed, FeatureFeed):
            features = feed.further(model, chosen, _HEAD_INPUT)
        else:
            features = store_features(model, config, samples, _HEAD_INPUT)
        labels = [sample.labels for sample in samples]
        fit_last_layer(model.layers[-1], is_new, features, labels, config.train.label_smoothing)
    return feed


def _stored_layer(model: keras.Model, config: Config, count: int) -> str | None:
    """The last frozen layer, if it comes after every convolution and its outputs fit in memory."""
    activation = config.model.activation
    layer = {"conv5": "flatten", "fc6": f"{activation}6", "fc7": f"{activation}7"}.get(config.train.freeze or "")
    if layer is None or not config.train.store_features:
        return None
    size = 4 * count * math.prod(model.get_layer(layer).output.shape[1:])
    return layer if size <= _MAX_FEATURE_BYTES else None


def _batch_size(config: Config, data: Prepared, runtime: Runtime) -> int:
    count = len(data.splits["train"])
    if count >= config.train.batch_size:
        return config.train.batch_size
    if count < runtime.replicas:
        raise UserError(f"{count} training images cannot feed {runtime.replicas} replicas: lower runtime.replicas")
    smaller = count - count % runtime.replicas
    say(f"There are only {count} training images, so the batch is {smaller}, not {config.train.batch_size}")
    return smaller
