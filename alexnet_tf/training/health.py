"""Telling a network that cannot learn from one that is slow to start, and saying why."""

from typing import NamedTuple

import numpy as np

from alexnet_tf.config import Config
from alexnet_tf.errors import NotLearning
from alexnet_tf.training.state import State

CHECK_STEPS = 20
_GRACE_STEPS = 40  # for which the evidence must last
_CHANCE_MARGIN = 0.98
# A healthy `paper` run has been seen to recover from 98% of fc7 dead.
_DEAD_CONV, _DEAD_DENSE = 0.95, 0.999
_TINY_UPDATE = 1e-7  # float32 rounds a smaller change away
_EXPLODED = 100  # times the loss of guessing


class Vitals(NamedTuple):
    dead: dict[str, float]  # share of each layer's ReLUs that no image turns on
    updates: dict[str, float]  # size of one update over the size of the weights


def update_sizes(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> dict[str, float]:
    with np.errstate(all="ignore"):
        return {name: float(np.linalg.norm(after[name] - w) / np.linalg.norm(w)) for name, w in before.items()}


class Doctor:
    def __init__(self, config: Config, labels: np.ndarray, classes: int) -> None:
        self.config = config
        counts = np.bincount(labels, minlength=classes)
        counts = np.sign(counts) if config.data.balance else counts
        smoothing = config.train.label_smoothing
        shares = (1 - smoothing) * counts / counts.sum() + smoothing / classes
        self.chance_loss = float(-np.sum(shares * np.log(shares.clip(1e-30))))  # of ignoring the image

    def is_at_chance(self, loss: float) -> bool:
        return loss > _CHANCE_MARGIN * self.chance_loss

    def diverged(self, step: int, what: str) -> NotLearning:
        return NotLearning("diverged", f"{what} at step {step}. {self._lower_rate()}")

    def examine(self, state: State, vitals: Vitals) -> None:
        """Raise if the evidence says that more steps will not help."""
        verdict = self._verdict(state, vitals)
        if verdict is None or state.hopeless_since is None:
            state.hopeless_since = state.step if verdict else None
        if verdict and state.hopeless_since is not None and self.config.train.stop_on_stall:
            is_frozen = not any(vitals.updates.values())
            if is_frozen or state.step - state.hopeless_since >= _GRACE_STEPS:
                raise verdict

    def explain(self, state: State, vitals: Vitals) -> str:
        """For a run at chance that is not stopped."""
        if verdict := self._verdict(state, vitals):
            return str(verdict)
        advice = "Train for longer, check that the labels fit the images, or run `tune`"
        if self.config.model.init != "he" and not self.config.train.init:
            advice = (
                "The paper's initial weights start slowly: train for longer, or try --model.init he with "
                "--model.pixel_scale 0.016, or run `tune`"
            )
        return (
            f"the loss is still at chance ({self.chance_loss:.2f}), though the network is alive "
            f"({_describe(vitals)}). {advice}"
        )

    def _verdict(self, state: State, vitals: Vitals) -> NotLearning | None:
        loss = float(np.median(state.recent_losses))
        if not self.is_at_chance(loss):
            return None
        evidence = f"at step {state.step} the loss is {loss:.3g}, and guessing gives {self.chance_loss:.3g}"
        evidence += f"; {_describe(vitals)}"
        if max(vitals.updates.values()) < _TINY_UPDATE:
            advice = "The weights hardly move: raise optimizer.learning_rate in a new run, or let `tune` find it"
            return NotLearning("stalled", f"{evidence}. {advice}")
        if any(share >= (_DEAD_CONV if "conv" in name else _DEAD_DENSE) for name, share in vitals.dead.items()):
            return NotLearning("stalled", f"{evidence}. Large updates kill ReLUs for good. {self._lower_rate()}")
        if loss > _EXPLODED * self.chance_loss:
            return NotLearning("diverged", f"{evidence}. {self._lower_rate()}")
        return None

    def _lower_rate(self) -> str:
        optimizer = self.config.optimizer
        lower = min(optimizer.learning_rate / 10, 1e-4 if optimizer.name == "adam" else 0.01)
        return f"Start a new run with --optimizer.learning_rate {lower:g}, or let `tune` find the rate"


def _describe(vitals: Vitals) -> str:
    dead = ", ".join(f"{name} {share:.0%}" for name, share in vitals.dead.items())
    return (
        f"dead ReLUs: {dead}; " * bool(dead)
        + f"the largest update is {max(vitals.updates.values()):.0e} of its weights"
    )
