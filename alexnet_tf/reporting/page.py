"""Gathering what a run shows, into one self-contained page."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from alexnet_tf.console import say
from alexnet_tf.data.pipeline.batches import TrainingInput
from alexnet_tf.data.store.split import Split
from alexnet_tf.errors import UserError
from alexnet_tf.evaluation.unseen import training_images
from alexnet_tf.files import atomic, write_text
from alexnet_tf.inference.classifier import Classifier, batch_images, load
from alexnet_tf.inference.evaluation import Evaluation, evaluate
from alexnet_tf.inference.explanation import explain
from alexnet_tf.nn import AlexNet
from alexnet_tf.nn.stages import layer_table, named_layers
from alexnet_tf.reporting import figures
from alexnet_tf.reporting.html import Page, check_replaceable, render
from alexnet_tf.runs import Run

_EXAMPLES, _NEIGHBOURS, _MISTAKES, _BATCH = 8, 6, 12, 32
_SEARCHED = 5000  # training images among which neighbours are sought
_MATRIX_CLASSES = 30  # more names than this do not fit on an axis
_UNMOVED = 0.5**0.5  # conv1's correlation with its start, above which that noise is most of its variance
_CURVES = {"loss": "Loss", "top1": "Accuracy"}

Facts = dict[str, Any]
Drawn = dict[str, Figure]


def write_report(run: Run, data: Any = None, classifier: Classifier | None = None, out: Path | None = None) -> Page:
    """Write the page, with as much as the run has so far. RUN/report.html also gets figures/*.png."""
    epoch = classifier.epoch if classifier else None
    page = out or run.path / ("report.html" if epoch is None else f"report-epoch-{epoch}.html")
    check_replaceable(page, "report")
    facts: Facts = {"name": run.path.resolve().name, "settings": run.config().settings(), "epoch": epoch}
    drawn: Drawn = {}
    _add_curves(facts, drawn, run)
    try:
        classifier = classifier or load(run.path)
        _add_network(facts, drawn, classifier)
        result = evaluate([classifier], data)
        _add_answers(facts, drawn, result)
        if train := training_images(run, data):
            facts["searched"] = min(len(train), _SEARCHED)
            drawn |= {"neighbours": _neighbours(classifier, result.split, train), "batch": _batch(classifier, train)}
    except UserError as error:
        if data is not None and "result" not in facts:
            raise
        if data is None and page.exists() and page.read_bytes().count(b"<img ") > len(drawn):
            hint = " If the images have moved, give their place as --data" * ("layers" in facts)
            raise UserError(f"{page} is kept, since a new one would be partial: {error}.{hint}") from None
        facts["gap"] = str(error)
        say(f"The report is partial: {error}")

    images = {name: figures.png(figure) for name, figure in drawn.items()}
    write_text(page, render("report", facts, images))
    if page == run.path / "report.html":
        for name, png in images.items():
            with atomic(run.path / "figures" / f"{name}.png") as partial:
                partial.write_bytes(png)
    return Page(page)


def _add_curves(facts: Facts, drawn: Drawn, run: Run) -> None:
    facts["rows"] = rows = run.metrics()
    if rows:
        for key, title in _CURVES.items():
            drawn[key] = figures.curves({"training": (rows, key), "validation": (rows, f"val_{key}")}, title)
        drawn["learning_rate"] = figures.curves({"rate": (rows, "learning_rate")}, "Learning rate")


def _add_network(facts: Facts, drawn: Drawn, classifier: Classifier) -> None:
    facts["layers"] = layer_table(classifier.model)
    towers = named_layers(classifier.model, "conv1")
    drawn["kernels"] = figures.kernels({layer.name: layer.kernel.numpy() for layer in towers})
    started_at_random = not (classifier.config.train.init or classifier.config.train.whiten)
    if facts["rows"] and started_at_random and (likeness := likeness_to_start(classifier)) > _UNMOVED:
        facts["unmoved"] = likeness


def likeness_to_start(classifier: Classifier) -> float:
    """The correlation of conv1 with the weights that the seed gave it. Weight decay alone leaves it at 1."""
    config = classifier.config
    small = config.model.model_copy(update={"dense": 1})  # conv1 is drawn first, so the rest need not be as it was
    start = AlexNet(2, seed=config.train.seed, **small.model_dump())
    kernels = [[tower.kernel.numpy() for tower in named_layers(model, "conv1")] for model in (start, classifier.model)]
    return float(np.corrcoef(np.reshape(kernels, (2, -1)))[0, 1])


def _add_answers(facts: Facts, drawn: Drawn, result: Evaluation) -> None:
    classifier, classes, split = result.members[0], result.classes, result.split
    facts |= {"result": result.summary(), "lines": result.lines(), "mistakes": result.mistakes(_MISTAKES)}
    examples = split.spread(_EXAMPLES)
    probabilities = classifier.probabilities_of_squares(squares := split.pixels(examples))
    drawn["top5"] = figures.top_classes(squares, split.labels[examples].tolist(), probabilities, classes)
    _add_confusions(facts, drawn, result)
    if facts["mistakes"]:
        found = explain(classifier, split.pixels(result.scores.mistakes()[:_MISTAKES]))
        pairs = np.array([[each.picture(), each.overlay()] for each in found])
        drawn["mistakes"] = figures.mistakes(pairs, facts["mistakes"])


def _add_confusions(facts: Facts, drawn: Drawn, result: Evaluation) -> None:
    classes, pairs = result.classes, result.scores.confusions()
    wrong = [pair for pair in pairs if pair[0] != pair[1]]
    facts["confused"] = {classes[label]: f"{classes[guess]} ({count})" for label, guess, count in reversed(wrong)}
    facts["is_matrix_cut"] = len(classes) > _MATRIX_CLASSES
    most_confused = dict.fromkeys([*(number for pair in wrong for number in pair[:2]), *range(len(classes))])
    shown = sorted(list(most_confused)[:_MATRIX_CLASSES])
    counts = {(label, guess): count for label, guess, count in pairs}
    matrix = np.array([[counts.get((label, guess), 0) for guess in shown] for label in shown])
    totals = np.bincount(result.scores.labels, minlength=len(classes))[shown]
    drawn["confusion"] = figures.confusion(matrix, totals, [classes[number] for number in shown])


def _neighbours(classifier: Classifier, unseen: Split, train: Split) -> Figure:
    def describe(squares: np.ndarray) -> np.ndarray:
        return classifier.features_of_squares(squares, f"{classifier.config.model.activation}7")

    queries, searched = unseen.pixels(unseen.spread(5)), train.subset(train.spread(_SEARCHED))
    targets = describe(queries)[:, None]
    distances = np.hstack(
        [np.linalg.norm(describe(batch) - targets, axis=2) for batch in searched.batches(batch_images(1))]
    )
    nearest = np.argsort(distances, axis=1)[:, :_NEIGHBOURS]
    rows = [[query, *searched.pixels(indices)] for query, indices in zip(queries, nearest, strict=True)]
    return figures.pictures(np.concatenate(rows), columns=len(rows[0]))


def _batch(classifier: Classifier, train: Split) -> Figure:
    centre = classifier.model.get_layer("centre")
    batch = TrainingInput(train, classifier.config, centre.lighting, _BATCH).dataset(0, 1).get_single_element()
    return figures.pictures(batch.images(centre.mean, classifier.config.augment.cutout).numpy(), columns=8)
