"""What a user should know about the data before the first step."""

from itertools import combinations

import numpy as np

from alexnet_tf.console import readable_size
from alexnet_tf.data.store.copies import near_copies
from alexnet_tf.data.store.holdout import has_two_labels
from alexnet_tf.data.store.index import sketches_of, ties_of
from alexnet_tf.data.store.listed import Listed
from alexnet_tf.data.store.prepared import Prepared
from alexnet_tf.errors import some

_LOPSIDED = 3
_EXAMPLES = 5


def summarise(data: Prepared) -> str:
    counts = ", ".join(f"{len(data.splits[s]):,} {s}" for s in ("train", "validation", "test") if s in data.splits)
    lines = [
        f"{len(data.classes):,} classes: {some(data.classes, 10)}",
        f"images: {counts}" + " (validation is held out of the training set)" * data.is_held_out,
    ]
    return "\n  ".join([f"Data: {data.source.name}", *lines, *remarks(data)])


def remarks(data: Prepared) -> list[str]:
    cache = data.splits["train"].cache
    grey_range = cache.config.grey_range
    return [
        *(["deep grey: levels {:g} to {:g} are black to white".format(*grey_range)] if grey_range else []),
        *_imbalance(data),
        *_duplicates(data),
        *_relatives(data),
        *data.notes,
        *omissions(data),
        f"prepared copy: {cache.folder} ({readable_size(cache.size())})",
    ]


def omissions(data: Prepared | Listed) -> list[str]:
    count = [f"skipped {len(data.skipped):,} unreadable file(s):"] if data.skipped else []
    return [*data.source.notes, *count, *(f"  {line}" for line in data.skipped)]


def _imbalance(data: Prepared) -> list[str]:
    counts = np.bincount(data.splits["train"].labels, minlength=len(data.classes))
    rarest = np.where(counts > 0, counts, np.inf).argmin() if data.source.is_numbered else counts.argmin()
    if counts.max() < _LOPSIDED * counts[rarest]:
        return []
    most, fewest = (f"{data.classes[index]} has {counts[index]:,}" for index in (counts.argmax(), rarest))
    return [f"imbalance: {most} training images and {fewest}; `--data.balance true` draws the classes equally"]


def _duplicates(data: Prepared) -> list[str]:
    rows = np.concatenate([split.rows for split in data.splits.values()])
    found = {"under two labels": np.unique(rows["digest"][has_two_labels(rows)])}
    for (one, first), (other, second) in combinations(data.splits.items(), 2):
        found[f"in both {one} and {other}"] = np.intersect1d(first.digests, second.digests)
    lines = []
    for where, digests in found.items():
        if len(digests):
            lines.append(f"duplicates: {len(digests):,} picture(s) {where}" + ", such as" * (len(digests) > _EXAMPLES))
            lines += [f"  {some(_files_of(data, digest))}" for digest in digests[:_EXAMPLES]]
    return lines


def _relatives(data: Prepared) -> list[str]:
    """Pictures of the splits that were given stay where they are, though they may flatter a score."""
    given = [name for name in data.splits if name == "test" or name == "validation" and not data.is_held_out]
    if not given:
        return []
    train, lines = data.splits["train"], []
    sketches, ties = sketches_of(train), ties_of(train)
    for name in given:
        split = data.splits[name].subset(~np.isin(data.splits[name].digests, train.digests))
        partners, own = near_copies(sketches_of(split), sketches, len(data.classes)), ties_of(split)
        partners = np.maximum(partners, _partners(own["family"], ties["family"]))
        for what, matches in (("look like", partners), ("share a group with", _partners(own["group"], ties["group"]))):
            if len(found := np.flatnonzero(matches >= 0)):
                lines.append(f"near copies: {len(found):,} {name} picture(s) {what} a training picture, and are kept")
                pairs = zip(split.names(found[:_EXAMPLES]), train.names(matches[found[:_EXAMPLES]]), strict=True)
                lines += [f"  {one}, {other}" for one, other in pairs]
    return lines


def _partners(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each key but 0, the index of an equal one among `others`, or -1."""
    order = np.argsort(others)
    nearest = order[np.searchsorted(others[order], keys).clip(max=len(others) - 1)]
    return np.where((others[nearest] == keys) & (keys != 0), nearest, -1)


def _files_of(data: Prepared, digest: int) -> list[str]:
    return [name for split in data.splits.values() for name in split.names(np.flatnonzero(split.digests == digest))]
