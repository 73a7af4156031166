"""Training's progress: a bar on a terminal, and plain lines anywhere."""

import time

from tqdm import tqdm

from alexnet_tf.console import progress_bar, say
from alexnet_tf.training.events import Listener, Vitals
from alexnet_tf.training.state import State

_LINE_SECONDS = 60  # between plain lines within a long epoch


class Display(Listener):
    def __init__(self, epochs: int, epoch_steps: int, batch_size: int) -> None:
        self.epochs, self.epoch_steps, self.batch_size = epochs, epoch_steps, batch_size

    def began(self, state: State) -> None:
        if state.start and not state.step:
            say(f"start: validation {state.start['val_top1']:.1%}")
        self.first_step = state.step + 1
        self.started = self.last_line = time.monotonic()
        layout = "{desc} |{bar}| {percentage:3.0f}%{postfix}"
        self.bar = progress_bar("starting", self.epochs * self.epoch_steps, initial=state.step, bar_format=layout)

    def step_ended(self, state: State) -> None:
        if state.step == self.first_step:  # it was compiled too, so it says nothing of the time left
            self.started = time.monotonic()
        epoch, done = len(state.history) + 1, (state.step - 1) % self.epoch_steps + 1
        status = f"loss {state.loss_sum / done:.3f}, {self._pace(state, done * self.batch_size / state.seconds)}"
        self.bar.set_description_str(f"epoch {epoch}/{self.epochs}", refresh=False)
        self.bar.set_postfix_str(status, refresh=False)
        self.bar.update()
        if self.bar.disable and time.monotonic() - self.last_line > _LINE_SECONDS:
            self._line(f"epoch {epoch}/{self.epochs}, step {done}/{self.epoch_steps}: {status}")

    def checked(self, state: State, vitals: Vitals, ends_epoch: bool) -> None:
        if not ends_epoch:
            return
        row = state.history[-1]
        self._line(
            f"epoch {row['epoch']}/{self.epochs}: loss {row['loss']:.3f}, validation {row['val_top1']:.1%}, "
            f"rate {row['learning_rate']:.2g}, {self._pace(state, row['images_per_second'])}"
        )

    def close(self) -> None:
        self.bar.close()

    def _pace(self, state: State, speed: float) -> str:
        step_seconds = (time.monotonic() - self.started) / max(state.step - self.first_step, 1)
        left = tqdm.format_interval(step_seconds * (self.epochs * self.epoch_steps - state.step))
        return f"{speed:,.0f} images/s" + f", {left} left" * (state.step > self.first_step)

    def _line(self, text: str) -> None:
        say(text)
        self.last_line = time.monotonic()
