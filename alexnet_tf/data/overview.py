"""How data was read, for `check`: as figures, as text, and as a table of every picture."""

import csv
import os
from pathlib import Path
from typing import Any

import numpy as np

from alexnet_tf.data.listing import Source
from alexnet_tf.data.sources import imagenet
from alexnet_tf.data.store.prepared import Prepared
from alexnet_tf.data.store.summary import remarks
from alexnet_tf.errors import UserError
from alexnet_tf.spreadsheets import as_written, check_replaceable, write_rows

_COLUMNS = ("file", "label", "split")
_SPLITS = ("train", "validation", "test")
_CLASSES_SHOWN = 200


def overview(data: Prepared) -> dict[str, Any]:
    splits = {name: data.splits[name] for name in _SPLITS if name in data.splits}
    counts = {name: np.bincount(split.labels, minlength=len(data.classes)).tolist() for name, split in splits.items()}
    return {
        "data": data.source.name,
        "layout": data.source.layout,
        "splits": {name: len(split) for name, split in splits.items()},
        "held_out": data.is_held_out,
        "classes": {label: {name: counts[name][n] for name in splits} for n, label in enumerate(data.classes)},
        "notes": [*data.source.notes, *data.notes],
        "skipped": data.skipped,
    }


def as_text(data: Prepared) -> str:
    def row(cells: Any, name: str) -> str:
        return "".join(f"{cell:>12}" for cell in cells) + f"  {name}"

    found = overview(data)
    classes = list(found["classes"].items())
    lines = [f"{found['data']}: {found['layout']}", row(found["splits"], "class")]
    lines += [row((f"{count:,}" for count in counts.values()), name) for name, counts in classes[:_CLASSES_SHOWN]]
    if len(classes) > _CLASSES_SHOWN:
        lines.append(f"  and {len(classes) - _CLASSES_SHOWN:,} more classes: --json lists all")
    lines.append(row((f"{count:,}" for count in found["splits"].values()), f"in all {len(classes):,} classes"))
    lines += ["validation is held out of the training pictures"] * found["held_out"]
    return "\n".join([*lines, *remarks(data)])


def check_listable(source: Source, path: Path) -> None:
    check_replaceable(path, _COLUMNS)
    if source.root is None:
        raise UserError(f"{source.name} has no files of its own to list: leave out --csv")


def write_listing(data: Prepared, path: Path) -> None:
    """Paths start from the listing's folder where they lie under it, so that both can move together."""
    folder = os.path.join(path.resolve().parent, "")
    labels = sorted({item.label for chunk in data.source.splits["train"] for item in chunk.items()})
    unread = dict(zip(imagenet.readable(labels), labels, strict=True))  # synsets keep the classes' order
    rows = []
    for name in filter(data.splits.__contains__, _SPLITS):
        split = data.splits[name]
        for file, number in sorted(zip(split.names(np.arange(len(split))), split.labels.tolist(), strict=True)):
            file = os.path.join(data.source.root or "", file).removeprefix(folder)
            label = unread.get(data.classes[number], data.classes[number])
            rows.append((file if file[0].isalnum() or file[0] == "/" else f"./{file}", label, name))
    if path.exists():
        _refuse_loss(path, rows, path.resolve() in data.source.tables)
    write_rows(path, _COLUMNS, rows, as_data=True)


def _refuse_loss(path: Path, rows: list[tuple[str, str, str]], is_input: bool) -> None:
    """These columns are those of many a user's own table, and a listing may have been corrected by hand."""
    with path.open(newline="", encoding="utf-8", errors="replace") as file:
        header, *old = (tuple(as_written(row)) for row in csv.reader(file))
    files, labelled = {row[0] for row in rows}, {row[:2] for row in rows}
    is_relabelled = any(row[0] in files and row[:2] not in labelled for row in old)
    if not header[0].startswith("\ufeff") or is_relabelled or is_input and not set(old) <= set(rows):
        raise UserError(f"{path} exists, and holds what this listing would not: move it, or choose another name")
