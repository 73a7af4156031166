"""The model on its devices: one training step, and one pass over the validation split."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from alexnet_tf.config import Config
from alexnet_tf.evaluation.scores import Scores
from alexnet_tf.kernels.forward import rounded_kernels
from alexnet_tf.kernels.plan import Plan
from alexnet_tf.nn.stages import HIDDEN, OUTPUT, STAGES, Stage, named_layers, stages_of
from alexnet_tf.runtime import Runtime
from alexnet_tf.training.dealing import distributed
from alexnet_tf.training.feeds import ImageFeed
from alexnet_tf.training.losses import cross_entropy
from alexnet_tf.training.optimizer import Knobs, Optimizer, sample_rows

_FIRST_LOSS_SCALE, _LOSS_SCALE_PERIOD = 2.0**15, 2000
_KEPT_LOGITS = 2**21  # numbers: plenty to fit one temperature on


class StepResult(NamedTuple):
    loss: float
    top1: float
    stop_votes: float
    overflows: float
    loss_scale: float  # for the next step


class Validation(NamedTuple):
    scores: Scores
    dead: dict[str, float]  # share of each trained layer's ReLUs that no image turns on
    logits: np.ndarray  # of images spread through the split
    labels: np.ndarray


class Trainer:
    def __init__(self, model: keras.Model, config: Config, runtime: Runtime, feed: ImageFeed) -> None:
        self.config, self.runtime, self.strategy, self.feed = config, runtime, runtime.strategy, feed
        self.batch_size = feed.source.batch_size
        xla = runtime.xla or config.runtime.xla
        self.plan = Plan(config.runtime.kernels, self.batch_size // runtime.replicas, runtime.precision, xla=xla)
        self.scales_loss = self.plan.dtype == tf.float16
        stages = trained_stages(model, config)
        with self.strategy.scope():  # `model` stays plain, to be saved and exported; its copy is mirrored and trained
            self.model = keras.models.clone_model(model, clone_function=_blank_copy)
            self.layers = [layer for stage in stages for layer in named_layers(self.model, stage.name)]
            self.weights = [weight.value for layer in self.layers for weight in layer.weights]
            self.optimizer = Optimizer(config.optimizer, self.weights, xla is not False)
        self.variables = [*(w.value for w in self.model.weights), *tf.nest.flatten(self.optimizer.slots)]
        # A unit is dead if it is never positive. Pooling keeps that, and its output costs nothing to look at.
        watched = stages[:-1] if config.model.activation == "relu" else []
        self.watched = {stage.name: f"{'pool' if stage.has_pool else 'relu'}{stage.number}" for stage in watched}
        self._step = tf.function(self._step_replicas, autograph=False)
        self._infer = tf.function(self._infer_replicas, autograph=False)
        self.sample_weights = tf.function(self._sample_weights, autograph=False)
        self._validation_inputs: dict[int | None, Iterable[Any]] = {}
        self.start_from(model)

    def start_from(self, model: keras.Model) -> None:
        for target, source in zip(self.model.weights, model.weights, strict=True):
            target.assign(source)
        for slot in tf.nest.flatten(self.optimizer.slots):
            slot.assign(tf.zeros(slot.shape))
        self.set_loss_scale(1.0)

    def set_loss_scale(self, recorded: float) -> None:
        self.loss_scale = tf.constant(_FIRST_LOSS_SCALE if self.scales_loss and recorded == 1 else recorded)

    def batches(self, start: int, stop: int) -> Iterator[Any]:
        return iter(distributed(self.runtime, partial(self.feed.training_batches, start, stop)))

    def step(self, batch: Any, knobs: Knobs, stop: bool = False) -> tf.Tensor:
        """Queue an update, whose StepResult is ready once it is read. `stop` is this worker's vote."""
        knobs = Knobs(np.array(knobs.step, np.int64), *(np.array(knob, np.float32) for knob in knobs[1:]))
        result, self.loss_scale = self._step(batch, knobs, self.loss_scale, np.array(stop, np.float32))
        return result

    def validate(self, batches: int | None = None) -> Validation:
        """In float32, as the saved model will run: over the whole split, or over `batches` spread across it."""
        labels, replicas, classes = self.feed.validation.labels, self.runtime.replicas, self.model.output_shape[1]
        count = -(-len(labels) // self.batch_size)
        size = -(-len(labels) // (count * replicas)) * replicas  # equal batches need one graph and little padding
        indices = self.feed.validation.spread(size * (batches or count))
        labels, stride = labels[indices], len(indices) * classes // _KEPT_LOGITS + 1
        scores, peaks, kept = Scores(labels, classes), dict.fromkeys(self.watched, 0.0), []
        if batches not in self._validation_inputs:
            dataset = partial(self.feed.validation_batches, indices, size)
            self._validation_inputs[batches] = distributed(self.runtime, dataset)
        inputs = iter(self._validation_inputs[batches])
        for start in range(0, len(labels), size):
            logits, probabilities, *maxima = (x.numpy() for x in self._infer(next(inputs)))
            scores.add(probabilities[: len(labels) - start])
            kept.append(logits[-start % stride : len(labels) - start : stride].copy())
            peaks = {name: peak + x.max(axis=0) for (name, peak), x in zip(peaks.items(), maxima, strict=True)}
        dead = {name: float(np.mean(peak == 0)) for name, peak in peaks.items()}
        return Validation(scores, dead, np.concatenate(kept), labels[::stride])

    def gradients(
        self, batch: Any, step: tf.Tensor, replica: tf.Tensor, loss_scale: tf.Tensor
    ) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
        """This replica's part of the global batch's mean gradient, loss and accuracy."""
        streams = {f"drop{stage.number}": self.config.train.seed * 16 + stage.number for stage in HIDDEN}

        def noise(layer: keras.layers.Dropout) -> tf.Tensor:
            shape = [self.runtime.replicas, self.plan.batch, layer.input.shape[1]]
            return tf.gather(tf.random.stateless_uniform(shape, [streams[layer.name], step], alg="philox"), replica)

        rounded = rounded_kernels(self.model, self.plan)
        sources = [x for layer in self.layers for x in (rounded.get(layer.name, layer.kernel.value), layer.bias.value)]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(sources)
            logits = self.feed.logits(self.model, batch, self.plan, noise=noise, rounded=rounded)
            loss = cross_entropy(logits, batch.labels, self.config.train.label_smoothing) / self.batch_size
        gradients = tape.gradient(loss, sources, loss_scale if self.scales_loss else None)
        if self.scales_loss or self.runtime.replicas > 1:
            gradients = [tf.cast(gradient, tf.float32) for gradient in gradients]
        if self.scales_loss:
            gradients = [gradient / loss_scale for gradient in gradients]
        hits = tf.cast(tf.argmax(logits, 1, tf.int32) == batch.labels, tf.float32)
        return gradients, loss, tf.reduce_sum(hits) / self.batch_size

    def _sample_weights(self) -> dict[str, tf.Tensor]:
        """Some of each trained layer's weights: comparing two samples gives the size of an update."""
        return {layer.name: sample_rows(layer.kernel.value) for layer in self.layers}

    def _step_replicas(self, batch: Any, knobs: Knobs, scale: tf.Tensor, stop: tf.Tensor) -> tuple[tf.Tensor, ...]:
        compute = tf.function(self.gradients, jit_compile=True, autograph=False) if self.runtime.xla else self.gradients

        def on_replica(batch: Any) -> tuple[list[tf.Tensor], tf.Tensor]:
            replica = tf.identity(tf.distribute.get_replica_context().replica_id_in_sync_group)
            gradients, loss, top1 = compute(batch, knobs.step, replica, scale)
            finite = tf.math.is_finite(tf.linalg.global_norm(gradients)) if self.scales_loss else True
            return gradients, tf.stack([loss, top1, stop, 1 - tf.cast(finite, tf.float32)])

        gradients, results = self.strategy.run(on_replica, (batch,))
        results = self.strategy.reduce("SUM", results, axis=None)
        with self.strategy.scope():
            gradients = self.strategy.extended.batch_reduce_to("SUM", list(zip(gradients, self.weights, strict=True)))
            if self.scales_loss:
                tf.cond(results[-1] > 0, lambda: None, lambda: self.optimizer.apply(gradients, knobs))
                scale *= tf.where(results[-1] > 0, 0.5, tf.where((knobs.step + 1) % _LOSS_SCALE_PERIOD == 0, 2.0, 1.0))
            else:
                self.optimizer.apply(gradients, knobs)
        return tf.concat([results, [scale]], 0), scale

    def _infer_replicas(self, inputs: tf.Tensor) -> list[tf.Tensor]:
        def on_replica(inputs: tf.Tensor) -> list[tf.Tensor]:
            plan = replace(self.plan, batch=inputs.shape[0], precision="float32")
            logits, *maps = self.feed.outputs(self.model, inputs, [OUTPUT.name, *self.watched.values()], plan)
            peaks = (tf.reduce_max(tf.reshape(x, [-1, x.shape[-1]]), 0)[None] for x in maps)
            return [logits, tf.nn.softmax(logits), *peaks]

        return [self.strategy.gather(x, axis=0) for x in self.strategy.run(on_replica, (inputs,))]


def trained_stages(model: keras.Model, config: Config) -> list[Stage]:
    frozen = next((stage.number for stage in STAGES if stage.name == config.train.freeze), 0)
    return [stage for stage in stages_of(model) if stage.number > frozen]


def _blank_copy(layer: keras.Layer) -> keras.Layer:
    return type(layer).from_config(layer.get_config() | ({"kernel_initializer": "zeros"} if layer.weights else {}))
