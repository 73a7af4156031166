"""ImageNet as people have it: its class names, and the label files of a flat validation folder."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from alexnet_tf.data.listing import Entry
from alexnet_tf.data.sources.walking import Tree
from alexnet_tf.errors import UserError

_KAGGLE_IMAGES = "ILSVRC/Data/CLS-LOC/"
_DEVKIT_TRUTH = "ILSVRC2012_validation_ground_truth.txt"
_LABEL_FILES = ("LOC_val_solution.csv", "imagenet_2012_validation_synset_labels.txt", "val.txt", _DEVKIT_TRUTH)
_SYNSET = re.compile(r"n\d{8}")


@cache
def class_names() -> dict[str, str]:
    """The 1000 readable names, by synset, in sorted-synset order."""
    lines = Path(__file__).with_name("imagenet_classes.txt").read_text(encoding="utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines if not line.startswith("#"))


def readable(labels: list[str]) -> list[str]:
    """Names in place of synsets, if that is what all of `labels` are."""
    return [class_names()[label] for label in labels] if class_names().keys() >= set(labels) else labels


def images_folder(root: Path) -> str | None:
    return _KAGGLE_IMAGES if (root / _KAGGLE_IMAGES).is_dir() else None


def validation_entries(tree: Tree, splits: dict[str, str], flat: dict[str, str], notes: list[str]) -> list[Entry]:
    """The pictures of a flat validation folder, if this is ImageNet, in the classes that training has."""
    synsets = tree.contents(splits["train"])[0] if "train" in splits else list(class_names())
    images = list(tree.pictures(flat["validation"])) if "validation" in flat else []
    if not images or not synsets or not all(map(_SYNSET.fullmatch, synsets)):
        return []
    labels = _labels(_find_label_file(tree.root, tree.root / flat["validation"]), images, synsets)
    trained = set(synsets)
    entries = [Entry(flat["validation"] + name, label, "validation") for name, label in labels if label in trained]
    if len(entries) < len(images):
        notes.append(f"not used: {len(images) - len(entries):,} validation picture(s) of classes that training has not")
    return entries


def _labels(path: Path, images: list[str], synsets: list[str]) -> Iterator[tuple[str, str]]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    rows = [re.split(r'[,;"\s]+', line.strip('" \t')) for line in lines if line.strip(",; \t")]
    try:
        if len(rows[0]) > 1:
            by_stem = {Path(row[0]).stem: row[1] for row in rows}
            labels = [by_stem[Path(name).stem] for name in images]
        else:  # line N is for ILSVRC2012_val_N
            labels = [rows[int(re.findall(r"\d+", name)[-1]) - 1][0] for name in images]
        if labels[0].isdigit():
            counted = synsets if max(map(int, labels)) < len(synsets) else class_names()
            numbered = _devkit_synsets(path) if path.name == _DEVKIT_TRUTH else dict(enumerate(counted))
            labels = [numbered[int(label)] for label in labels]
    except (LookupError, ValueError) as error:
        raise UserError(f"{path} does not label every validation image ({error})") from None
    return zip(images, labels, strict=True)


def _find_label_file(root: Path, validation: Path) -> Path:
    for name in _LABEL_FILES:
        near = [folder / name for folder in (root, validation.parent, validation, root.parent, root / "data")]
        if found := [path for path in (*near, *root.glob(f"*devkit*/data/{name}")) if path.is_file()]:
            return found[0]
    raise UserError(f"{validation} has no class folders: put one of {', '.join(_LABEL_FILES)} in {root}")


def _devkit_synsets(truth: Path) -> dict[int, str]:
    """The devkit numbers the classes in an order of its own, which its meta.mat gives."""
    from scipy.io import loadmat  # slow to import, and rarely needed

    meta = truth.with_name("meta.mat")
    if not meta.is_file():
        raise UserError(f"{truth} uses the devkit's own class numbers: put the devkit's meta.mat beside it")
    synsets = loadmat(meta, squeeze_me=True)["synsets"]
    return {int(synset["ILSVRC2012_ID"]): str(synset["WNID"]) for synset in synsets}
