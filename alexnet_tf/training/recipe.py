"""From what the user asked for to a source and its settings. Needs no TensorFlow, so mistakes show at once."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from alexnet_tf.config import Config, Settings
from alexnet_tf.console import say
from alexnet_tf.data.listing import Source
from alexnet_tf.data.sources import open_source, sample, typical_side
from alexnet_tf.errors import UserError
from alexnet_tf.files import PathLike
from alexnet_tf.presets import read_layers, read_settings
from alexnet_tf.runs import Run, is_run
from alexnet_tf.training.rates import suited_settings
from alexnet_tf.weights.published import open_run

SMALL_IMAGE = 64
_LENGTH_POWER, _LENGTH_BOUNDS = 1 / 3, (0.25, 1.5)  # of the epochs' change, for a set of another size

Files = PathLike | Sequence[PathLike]


class Recipe(NamedTuple):
    source: Source
    config: Config
    run: Run
    preset: str | None  # the last one that the user named, or the automatic one of a new run


def resolve(data: Any, files: Files, init: PathLike | None, flags: Settings) -> tuple[Source, Config]:
    """For work that has no run folder."""
    request = _Request(data, files, init, flags)
    source = request.open(request.under | request.own)
    return source, request.new_config(source)


def resolve_run(
    data: Any, files: Files, out: PathLike | None, init: PathLike | None, flags: Settings, validation: Any = None
) -> Recipe:
    """A run that has begun keeps the settings that it recorded: presets are read only when it starts."""
    request = _Request(data, files, init, flags, validation)
    if out is None and isinstance(data, str | os.PathLike) and (path := Path(data).expanduser()).exists():
        out = default_folder(str(path.resolve()))  # known before the data is read, which may need the run's settings
    is_resumed = out is not None and Run(out).has_begun()
    source = request.open(request.over(Run(out)) if out and is_resumed else request.under | request.own)
    run = Run(out or default_folder(source.name))
    config = request.resumed_config(source, run) if run.has_begun() else request.new_config(source)
    return Recipe(source, config, run, request.preset)


def default_folder(source: str, suffix: str = "") -> Path:
    name = "demo" if source == sample.NAME else re.sub(r"[^\w.-]+", "-", Path(source).stem)
    return Path("runs", name + suffix)


class _Request:
    """Flags beat files, later files beat earlier ones, and the automatic preset lies under them all."""

    def __init__(self, data: Any, files: Files, init: PathLike | None, flags: Settings, validation: Any = None) -> None:
        self.data, self.validation, self.flags = data, validation, flags
        self.preset: str | None = None
        self.under: Settings = {}  # from presets
        self.own: Settings = {}
        for layers in map(read_layers, [files] if isinstance(files, str | os.PathLike) else files):
            self.preset, self.under = layers.preset or self.preset, self.under | layers.under
            self.own = {key: value for key, value in self.own.items() if key not in layers.under} | layers.own
        self.own |= flags | ({} if init is None else {"train.init": str(init)})
        if (start := Config.of(self.own).train.init) and is_run(Run(start).path):
            self.own["train.init"] = str(Run(start).path.resolve())

    def open(self, settings: Settings) -> Source:
        asked = Config.of(settings if self.data is None else settings | {"data.source": None}).data
        return open_source(asked.source if self.data is None else self.data, asked, self.validation)

    def over(self, run: Run) -> Settings:
        """The user's own settings over a run's. Those that describe a machine are not taken from it."""
        recorded = run.config().settings()
        kept = {k: v for k, v in recorded.items() if k == "runtime.precision" or not k.startswith("runtime.")}
        return kept | self.own

    def new_config(self, source: Source) -> Config:
        under, asked = self.under, Config.of(self.own)
        is_complete = self.own.keys() >= {*asked.settings("model"), "data.size"}  # as a config.yaml or a best.yaml is
        if not self.preset and not is_complete:
            self.preset, reason = _automatic_preset(source, asked)
            say(f"Preset: {self.preset}, {reason}")
            under = read_settings(self.preset)
        inherited = self._inherited(open_run(asked.train.init), asked) if asked.train.init else {}
        config = Config.of(under | self.own | inherited | {"data.source": source.name})
        if config.optimizer.name != Config.of(under).optimizer.name and not is_complete:
            config = config.changed({k: v for k, v in suited_settings(config).items() if k not in self.own})
        return _with_room_for_crop(self._with_length_for(source, config), self.flags)

    def resumed_config(self, source: Source, run: Run) -> Config:
        """The user's settings are adjusted as they were at the start, so that the same command gives the same."""
        say(f"Settings: those of {run.config_file}")
        recorded, settings = run.config(), self.over(run) | {"data.source": source.name}
        if recorded.train.init:
            settings |= self._inherited(run, Config.of(self.own))
        if "train.epochs" not in self.own:  # the recorded length is scaled already
            settings["train.epochs_for"] = None
        settings["data.grey_range"] = settings["data.grey_range"] or recorded.data.grey_range
        return _with_room_for_crop(self._with_length_for(source, Config.of(settings)), self.flags)

    def _inherited(self, run: Run, asked: Config) -> Settings:
        """Fine-tuning keeps the network and its way of reading pictures."""
        kept = run.config().network_settings()
        for key in ("model.dropout", "data.grey_range"):
            if key in self.own:
                del kept[key]
        for key, value in asked.settings().items():
            if key in self.flags and kept.get(key, value) != value:
                raise UserError(f"{key} is {kept[key]} in {run.path}, and --init keeps it: leave out --{key}")
        return kept

    def _with_length_for(self, source: Source, config: Config) -> Config:
        epochs, meant_for = config.train.epochs, config.train.epochs_for
        is_exact = any("train.epochs" in given and "train.epochs_for" not in given for given in (self.own, self.flags))
        if meant_for and not is_exact:
            count = sum(chunk.size for chunk in source.splits.get("train", [])) or 1
            low, high = _LENGTH_BOUNDS
            epochs = max(1, round(epochs * min(max((meant_for / count) ** _LENGTH_POWER, low), high)))
        return config.changed({"train.epochs": epochs, "train.epochs_for": None})


def _automatic_preset(source: Source, asked: Config) -> tuple[str, str]:
    if asked.train.init:
        return "finetune", "because of --init"
    if source.name == sample.NAME:
        return "demo", "for the built-in sample of Fashion-MNIST"
    if typical_side(source) <= SMALL_IMAGE:
        return "cifar10", f"for images of up to {SMALL_IMAGE} pixels"
    return "photos", f"for images of over {SMALL_IMAGE} pixels"


def _with_room_for_crop(config: Config, flags: Settings) -> Config:
    data, crop = config.data, config.model.crop
    if data.border >= data.size:
        raise UserError(f"data.border {data.border} must be less than data.size {data.size}")
    if crop <= data.size + 2 * data.border:
        return config
    if "data.size" in flags:
        raise UserError(f"data.size {data.size} is less than model.crop {crop}: for small images use --config cifar10")
    return config.changed({"data.size": round(crop * 256 / 224)})
