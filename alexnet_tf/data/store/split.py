"""Prepared images that can be read in any order."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from alexnet_tf.data.store.cache import Cache
from alexnet_tf.data.store.shards import read_parts


@dataclass(frozen=True)
class Split:
    cache: Cache  # held so that no other job deletes the shards
    shards: list[Path]
    rows: np.ndarray
    is_jpeg: bool

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> np.ndarray:
        return self.rows["label"]

    @property
    def digests(self) -> np.ndarray:
        return self.rows["digest"]

    @property
    def size(self) -> int:
        return self.cache.config.size

    def subset(self, selection: np.ndarray) -> "Split":
        return replace(self, rows=self.rows[selection])

    def spread(self, count: int) -> np.ndarray:
        """At most `count` positions, evenly through the split, which is sorted by class."""
        return np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int)

    def pixels(self, indices: np.ndarray) -> np.ndarray:
        squares = np.empty((len(indices), self.size, self.size, 3), np.uint8)
        places = sorted(enumerate(self.rows[["shard", "offset", "length"]][indices].tolist()), key=lambda each: each[1])
        for shard, here in groupby(places, lambda each: each[1][0]):
            with self.shards[shard].open("rb", buffering=0) as file:
                for position, (_, offset, length) in here:
                    file.seek(offset)
                    if self.is_jpeg:
                        squares[position] = np.asarray(Image.open(io.BytesIO(file.read(length))))
                    else:
                        file.readinto(squares[position])
        return squares

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """Every image once, in order."""
        for start in range(0, len(self), size):
            yield self.pixels(np.arange(start, min(start + size, len(self))))

    def names(self, indices: np.ndarray) -> list[str]:
        rows, names = self.rows[indices], np.empty(len(indices), object)
        for shard in np.unique(rows["shard"]):
            known, here = read_parts(self.shards[shard], "names.json")[0], rows["shard"] == shard
            names[here] = [known[member] for member in rows["member"][here]]
        return names.tolist()
