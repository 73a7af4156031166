"""What training writes into a run folder, and when. Files are written on another thread."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from alexnet_tf.config import Config
from alexnet_tf.devices import has_gpu
from alexnet_tf.errors import UserError
from alexnet_tf.nn.saving import save_model
from alexnet_tf.runs import Row, Run
from alexnet_tf.training import checkpoints
from alexnet_tf.training.calibration import fold_temperature
from alexnet_tf.training.events import Listener, Vitals
from alexnet_tf.training.state import State
from alexnet_tf.training.trainer import Trainer

_SAVING_SHARE = 0.02  # of the run's time: short epochs skip checkpoints to stay within it
_NUMBERS_A_SECOND = 2e8  # a guess at the speed of saving, until it has been timed
_LARGE = 2**25  # numbers: on a CPU, a step that runs beside their writing needs a copy of them all


class Recorder(Listener):
    def __init__(self, run: Run, config: Config, trainer: Trainer, plain: keras.Model) -> None:
        """`plain` is the model outside the strategy. It is only filled to be saved."""
        self.run, self.config, self.trainer, self.plain = run, config, trainer, plain
        self.unsaved_best: tuple[list[tf.Tensor], Row] | None = None
        self.has_new_epoch = False
        self.saved_at = time.monotonic()
        numbers = sum(variable.shape.num_elements() for variable in trainer.variables)
        self.saving_seconds = numbers / _NUMBERS_A_SECOND
        self.spares_memory = numbers > _LARGE and not has_gpu()
        self.held_file: Path | None = None  # the one whose weights `plain` has
        self.writer = ThreadPoolExecutor(1)
        self.writing: Future | None = None

    def restore(self) -> State:
        state = checkpoints.restore(self.run.checkpoints, self.trainer.variables) or State()
        if (state.history or state.start) and not self.run.model_file.exists():
            self._recover_model(state.best())
        if not self.run.checkpoint_files():
            self.run.mark_starting()
        self.run.write_metrics(state.history)
        return state

    def began(self, state: State) -> None:
        self.board = tf.summary.create_file_writer(str(self.run.logs))
        if not state.step:
            self._keep(state.start or {"epoch": 0}, is_best=state.start is not None)

    def checked(self, state: State, vitals: Vitals, ends_epoch: bool) -> None:
        if not ends_epoch:
            return
        row, self.has_new_epoch = state.history[-1], True
        self._keep(row, is_best=row is state.best())
        scalars = row | {f"dead_relus/{name}": share for name, share in vitals.dead.items()}
        scalars |= {f"update_size/{name}": size for name, size in vitals.updates.items()}
        self.run.write_metrics(state.history)
        with self.board.as_default(step=scalars.pop("epoch")):
            for name, value in scalars.items():
                tf.summary.scalar(name, float(value))

    def settled(self, state: State, is_last: bool) -> None:
        waited, has_new_epoch = time.monotonic() - self.saved_at, self.has_new_epoch
        is_due = waited > self.config.runtime.checkpoint_minutes * 60
        is_cheap = has_new_epoch and waited * _SAVING_SHARE > self.saving_seconds
        self.has_new_epoch = False
        if is_last or is_due or is_cheap and (self.writing is None or self.writing.done()):
            best, self.unsaved_best, self.saved_at = self.unsaved_best, None, time.monotonic()
            self._in_background(self._save, best, deepcopy(state), _snapshot(self.trainer.variables))

    def close(self) -> None:
        """A run that fails keeps its best epoch too."""
        with self.writer:
            if self.unsaved_best and self.unsaved_best[1]["step"]:  # with only its start, it may begin afresh
                self._in_background(self._save_model, self.run.model_file, *self.unsaved_best)
            self._wait()

    def best_model(self) -> keras.Model:
        if self.held_file != self.run.model_file:
            self.plain.load_weights(self.run.saved_model())
        return self.plain

    def _keep(self, row: Row, is_best: bool) -> None:
        weights = _snapshot(self.trainer.variables[: len(self.plain.weights)])
        if is_best:
            self.unsaved_best = weights, row
            if self.spares_memory:
                self._fill(weights)  # it shares them, and lets go of those that it had
        if row["epoch"] in self.config.train.keep_epochs:
            self._in_background(self._save_model, self.run.epoch_file(row["epoch"]), weights, row)

    def _in_background(self, write: Callable, *arguments: object) -> None:
        self._wait()
        self.writing = self.writer.submit(write, *arguments)
        if self.spares_memory:
            self._wait()

    def _wait(self) -> None:
        writing, self.writing = self.writing, None
        if writing:
            writing.result()

    def _save(self, best: tuple[list[tf.Tensor], Row] | None, state: State, values: list[tf.Tensor]) -> None:
        """The model goes first: a checkpoint must never know of a best epoch that is not on disk."""
        started = time.monotonic()
        if best:
            self._save_model(self.run.model_file, *best)
        if all(np.isfinite(tf.reduce_sum(value)) for value in values[: len(self.plain.weights)]):
            checkpoints.save(self.run.checkpoints, state, values)
        self.saving_seconds = time.monotonic() - started

    def _save_model(self, path: Path, weights: list[tf.Tensor], row: Row) -> None:
        self._fill(weights)
        fold_temperature(self.plain, row.get("temperature", 1.0))
        save_model(self.plain, path)
        self.held_file = path

    def _fill(self, weights: list[tf.Tensor]) -> None:
        self.held_file = None
        for target, value in zip(self.plain.weights, weights, strict=True):
            target.assign(value)

    def _recover_model(self, best: Row) -> None:
        weights = checkpoints.weights_at(self.run.checkpoints, best["step"], len(self.plain.weights))
        if weights is None:
            raise UserError(
                f"{self.run.model_file} is gone, and no checkpoint holds its epoch, {best['epoch']}: put the file "
                "back, or train again with another --out"
            )
        self._save_model(self.run.model_file, weights, best)


def _snapshot(variables: list[tf.Variable]) -> list[tf.Tensor]:
    """The values share the variables' memory until the next step, which leaves them as they are."""
    return [tf.convert_to_tensor(variable) for variable in variables]
