"""Handing a dataset's batches to the replicas."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from alexnet_tf.runtime import Runtime


class Share(NamedTuple):
    """One worker's place among all."""

    worker: int = 0
    workers: int = 1
    replicas: int = 1  # of that worker


def distributed(runtime: Runtime, dataset: Callable[[Share], tf.data.Dataset]) -> Iterable[Any]:
    """Each step's batches, from a dataset that has one for each of this worker's replicas in turn.

    The strategy's iterator copies ahead to the devices. But it autotunes whatever the dataset's options say, and that
    thread can hold up the iterator's end by as long as it ran, up to a minute. So a lone CPU does without it.
    """

    def share(context: tf.distribute.InputContext) -> tf.data.Dataset:
        return dataset(Share(context.input_pipeline_id, context.num_input_pipelines, runtime.local_replicas))

    if runtime.xla or runtime.is_cluster:
        return runtime.strategy.distribute_datasets_from_function(share)
    return _FromTheHost(runtime.strategy, dataset(Share(replicas=runtime.replicas)))


class _FromTheHost:
    def __init__(self, strategy: tf.distribute.Strategy, dataset: tf.data.Dataset) -> None:
        self.strategy, self.dataset = strategy, dataset

    def __iter__(self) -> Iterator[Any]:
        batches = iter(self.dataset)
        while True:  # the reader knows the count
            yield self.strategy.experimental_distribute_values_from_function(lambda _: next(batches))
