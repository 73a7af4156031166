"""What training writes into a run folder, and when."""

import time

import keras
import numpy as np
import tensorflow as tf

from alexnet_tf.config import Config
from alexnet_tf.errors import UserError
from alexnet_tf.files import atomic
from alexnet_tf.runs import Run
from alexnet_tf.training import checkpoints
from alexnet_tf.training.health import Vitals
from alexnet_tf.training.state import State, best_epoch
from alexnet_tf.training.trainer import Trainer

_SAVING_SHARE = 0.02  # of the run's time: short epochs skip checkpoints to stay within it


class Recorder:
    """Writes nothing: for tuning trials, and for workers other than the chief."""

    def restore(self) -> State | None:
        return None

    def epoch_ended(self, state: State, vitals: Vitals) -> None:
        pass

    def is_due(self, epoch_ended: bool) -> bool:
        return False

    def save(self, state: State) -> None:
        pass

    def save_best(self) -> None:
        pass


class RunRecorder(Recorder):
    def __init__(self, run: Run, config: Config, trainer: Trainer, best: keras.Model) -> None:
        self.run, self.trainer, self.best = run, trainer, best
        self.interval = config.runtime.checkpoint_minutes * 60
        self.is_best_unsaved = False
        self.saved_at, self.saving_seconds = time.monotonic(), 0.0
        self.board = tf.summary.create_file_writer(str(run.logs))

    def restore(self) -> State | None:
        state = checkpoints.restore(self.run.checkpoints, self.trainer.variables)
        if state is None and not self.run.checkpoints.exists() and self.run.model_file.exists():
            raise UserError(f"{self.run.path} has a model but no checkpoints: go on with --init and another --out")
        self.run.checkpoints.mkdir(exist_ok=True)
        self.run.write_metrics(state.history if state else [])
        return state

    def epoch_ended(self, state: State, vitals: Vitals) -> None:
        row = state.history[-1]
        if row is best_epoch(state.history):
            for target, source in zip(self.best.weights, self.trainer.model.weights, strict=True):
                target.assign(source)  # shares the buffer until the next step replaces it
            self.is_best_unsaved = True
        scalars = row | {f"dead_relus/{name}": share for name, share in vitals.dead.items()}
        scalars |= {f"update_size/{name}": size for name, size in vitals.updates.items()}
        self.run.write_metrics(state.history)
        with self.board.as_default(step=scalars.pop("epoch")):
            for name, value in scalars.items():
                tf.summary.scalar(name, float(value))

    def is_due(self, epoch_ended: bool) -> bool:
        waited = time.monotonic() - self.saved_at
        return waited > self.interval or epoch_ended and waited * _SAVING_SHARE > self.saving_seconds

    def save(self, state: State) -> None:
        """The model goes first: a checkpoint must never know of a best epoch that is not on disk."""
        started = time.monotonic()
        self.save_best()
        if all(np.isfinite(tf.reduce_sum(weight)) for weight in self.trainer.weights):
            checkpoints.save(self.run.checkpoints, state, self.trainer.variables)
        self.saved_at = time.monotonic()
        self.saving_seconds = self.saved_at - started

    def save_best(self) -> None:
        if self.is_best_unsaved:
            self.is_best_unsaved = False
            with atomic(self.run.model_file) as partial:
                self.best.save(partial)
