"""Settings as YAML files: the presets that ship, and the user's own."""

from pathlib import Path

import yaml

from alexnet_tf.config import Settings, flatten, nest
from alexnet_tf.errors import UserError, did_you_mean
from alexnet_tf.files import PathLike, write_text

_PACKAGE = Path(__file__).parent
# A wheel has the presets inside the package; a clone has them beside it.
_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
PRESETS = {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}


def is_preset(name: PathLike) -> bool:
    return str(name) in PRESETS or Path(name).resolve() in PRESETS.values()


def read_settings(name: PathLike) -> Settings:
    path = PRESETS.get(str(name), Path(name).expanduser())
    if not path.is_file():
        hint = did_you_mean(str(name), [*PRESETS, *map(str, path.glob("*.yaml"))])
        raise UserError(f"{name} is neither a file nor a preset{hint}: the presets are {', '.join(PRESETS)}")
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML in UTF-8: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold sections of settings, such as `train: {{epochs: 10}}`")
    return flatten(content)


def write_settings(path: Path, settings: Settings, comment: str = "") -> None:
    heading = f"# {comment}\n" if comment else ""
    write_text(path, heading + yaml.safe_dump(nest(settings), sort_keys=False, allow_unicode=True))


def refuse_changes(folder: Path, old: Settings, new: Settings) -> None:
    """Work in `folder` may go on only with the settings that it began with."""
    changes = [f"{key} was {old.get(key)}, now {value}" for key, value in new.items() if old.get(key) != value]
    if changes:
        raise UserError(f"{folder} was started with other settings ({'; '.join(changes)}): choose another --out")
