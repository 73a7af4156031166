"""The run folder: what is in it, and what may change once it exists."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alexnet_tf.config import Config
from alexnet_tf.errors import UserError
from alexnet_tf.files import PathLike, locked, read_json, write_text
from alexnet_tf.presets import read_settings, refuse_changes, write_settings

FORMAT_VERSION = 2
MANIFEST = "run.json"
STARTING = "starting"  # stands among the checkpoints until the first is written
# What format 1 did, where today's default differs.
_FORMAT_1_SETTINGS = {"data.colour_profiles": False, "data.trust_names": True}

Row = dict[str, Any]


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / "config.yaml").is_file()


class Run:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.model_file = self.path / "model.keras"
        self.config_file = self.path / "config.yaml"
        self.metrics_file = self.path / "metrics.jsonl"
        self.pictures_file = self.path / "pictures.npz"
        self.checkpoints = self.path / "checkpoints"
        self.logs = self.path / "tensorboard"

    def manifest(self) -> dict[str, Any]:
        if not is_run(self.path):
            problem = "is not a run folder" if self.path.exists() else "does not exist"
            raise UserError(f"{self.path} {problem}: give the folder that `train --out` or `import_weights` wrote")
        manifest = read_json(self.path / MANIFEST, "format")
        if manifest["format"] > FORMAT_VERSION:
            raise UserError(f"{self.path} has format {manifest['format']}: upgrade alexnet_tf to open it")
        return manifest

    def config(self) -> Config:
        implied = _FORMAT_1_SETTINGS if self.manifest()["format"] == 1 else {}
        settings = read_settings(self.config_file)
        if "data.size" not in settings:  # the defaults would misread every picture
            raise UserError(f"{self.config_file} is damaged: put back a copy of it")
        return Config.of(implied | settings)

    def checkpoint_files(self) -> list[Path]:
        return list(self.checkpoints.glob("step-*.npz"))

    def has_begun(self) -> bool:
        """Whether there is anything to lose. A run that has not begun starts afresh, with any settings."""
        return is_run(self.path) and (self.model_file.exists() or bool(self.checkpoint_files()))

    def mark_starting(self) -> None:
        write_text(self.checkpoints / STARTING, "")

    def epoch_file(self, epoch: int) -> Path:
        return self.path / "epochs" / f"{epoch}.keras"

    def saved_model(self, epoch: int | None = None) -> Path:
        """The file of the best model, or of a kept epoch's. Where there is none, the error says why."""
        path = self.model_file if epoch is None else self.epoch_file(epoch)
        if path.exists():
            return path
        if epoch is not None:
            kept = sorted((file.stem for file in path.parent.glob("[0-9]*.keras")), key=lambda n: (len(n), n))
            raise UserError(f"{self.path} kept epochs {', '.join(kept) or 'none'}, not {epoch}: see train.keep_epochs")
        if self.metrics() and self.checkpoint_files():
            raise UserError(f"{path} is gone: repeat the `train` command, which writes it again from a checkpoint")
        if self.metrics() and not (self.checkpoints / STARTING).exists():
            raise UserError(f"{path} is gone, and so are the checkpoints: put it back, or train again")
        raise UserError(f"{self.path} has no model yet: let training finish an epoch")

    def metrics(self) -> list[Row]:
        lines = self.metrics_file.read_bytes().splitlines() if self.metrics_file.exists() else []
        try:
            return [json.loads(line) for line in lines]
        except ValueError:
            raise UserError(f"{self.metrics_file} is damaged: repeat the `train` command to write it again") from None

    def write_metrics(self, rows: list[Row]) -> None:
        write_text(self.metrics_file, "".join(json.dumps(row) + "\n" for row in rows))

    def check_settings(self, config: Config, preset: str | None = None) -> None:
        """Refuse a folder that holds anything but a run that can go on with these settings."""
        if not self.has_begun():
            if not is_run(self.path) and not self._is_unused():
                raise UserError(f"{self.path} exists and is not a run folder: choose another --out")
            return
        if not self.checkpoint_files() and not (self.checkpoints / STARTING).exists():
            raise UserError(
                f"{self.path} has a model but no checkpoints, so it cannot resume: go on from it with "
                f"--init {self.path} and another --out"
            )
        old, new = self.config().settings(), config.shaping_settings()
        if preset and (began_with := self.manifest().get("preset")):
            old["the preset"], new["the preset"] = began_with, preset
        refuse_changes(self.path, old, new)

    def check_data(self, fingerprint: str) -> None:
        if self.has_begun() and (old := self.manifest()["inputs"].get("the data")) != fingerprint:
            raise UserError(
                f"{self.path} was trained on other pictures (the data was {old}, now {fingerprint}): go on from it "
                f"with --init {self.path} and another --out"
            )

    @contextmanager
    def writing(self, config: Config, inputs: dict[str, str], preset: str | None = None) -> Iterator[None]:
        """Start or reopen the run. `inputs` describes its data and its starting weights."""
        self.check_settings(config, preset)
        with locked(self.path):
            manifest = {"format": FORMAT_VERSION, "inputs": inputs, "preset": preset}
            if self.has_begun():
                manifest["preset"] = self.manifest().get("preset")
                refuse_changes(self.path, self.manifest()["inputs"], inputs)
                done = self.metrics_file.read_bytes().count(b"\n") if self.metrics_file.exists() else 0
                if config.train.epochs < done:
                    raise UserError(f"{self.path} has already trained {done} epochs: train.epochs cannot be less")
                write_settings(self.config_file, config.settings())  # before the format says that none is implied
            write_text(self.path / MANIFEST, json.dumps(manifest, indent=2))
            write_settings(self.config_file, config.settings())
            yield

    def _is_unused(self) -> bool:
        if not self.path.is_dir():
            return not self.path.exists()
        names = [entry.name for entry in self.path.iterdir() if not entry.name.startswith(".")]
        is_half_started = names == [MANIFEST] and b'"inputs"' in (self.path / MANIFEST).read_bytes()
        return not names or is_half_started
