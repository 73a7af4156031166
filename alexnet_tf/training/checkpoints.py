"""Checkpoints as NumPy archives, whose checksums reveal damage."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import tensorflow as tf

from alexnet_tf.console import say
from alexnet_tf.errors import UserError
from alexnet_tf.files import PARTIAL, atomic
from alexnet_tf.training.state import State

KEEP = 2


def save(folder: Path, state: State, variables: list[tf.Variable]) -> None:
    with atomic(folder / f"step-{state.step:09}.npz") as partial:
        np.savez(partial, *map(view, variables), state=json.dumps(asdict(state)))
    for old in [*_newest_first(folder)[KEEP:], *folder.glob(f"{PARTIAL}*")]:
        old.unlink()


def restore(folder: Path, variables: list[tf.Variable]) -> State | None:
    """Load the newest sound checkpoint, if the run has any."""
    damaged: list[Path] = []
    for path in _newest_first(folder):
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                state = State(**json.loads(arrays["state"].item()))
                for index, variable in enumerate(variables):
                    variable.assign(arrays[f"arr_{index}"])
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError, NotImplementedError):
            damaged.append(path)
            continue
        for newer in damaged:
            say(f"{newer} is damaged: going on from {path.name}")
            newer.replace(folder / "damaged")
        return state
    if damaged:
        raise UserError(f"every checkpoint in {folder} is damaged: start a new run from this one with --init")
    return None


def view(variable: tf.Variable) -> np.ndarray:
    """The value without a copy, good until the next step."""
    return np.asarray(memoryview(tf.convert_to_tensor(variable)))


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.npz"), reverse=True)
