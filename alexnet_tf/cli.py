"""What the commands share: their parser, train's options, and how a mistake is reported."""

import argparse
import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from alexnet_tf import startup
from alexnet_tf.config import CHOICES, DESCRIPTIONS, Config, Settings
from alexnet_tf.console import say
from alexnet_tf.errors import UserError, did_you_mean
from alexnet_tf.presets import PRESETS, parse_value

Arguments = Sequence[str] | None


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(prog=f"alexnet-tf {name}", description=description, allow_abbrev=False)

    def read(self, arguments: Arguments) -> argparse.Namespace:
        options, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            typed = unknown[0].split("=")[0].replace("--lr", "--optimizer.learning_rate")
            self.error(f"unknown argument {unknown[0]}{did_you_mean(typed, self._option_string_actions)}")
        return options

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}: see `{self.prog} --help`")

    def add_crops(self) -> None:
        text = "the centre (default); with its mirror; or the centre, four corners and their mirrors"
        self.add_argument("--crops", type=int, choices=(1, 2, 10), default=1, help=text)

    def add_training_options(self, *, tuning: bool = False) -> None:
        self.usage = "%(prog)s [DATA] [--config PRESET_OR_FILE]... [--out DIR] [--init RUN] [--section.key VALUE]..."
        text = "a folder, a table, an .npz file or a tensorflow-datasets name (default: the built-in sample)"
        self.add_argument("data", nargs="?", metavar="DATA", help=text)
        text = f"{', '.join(PRESETS)}, or a YAML file; later ones win (default: a preset chosen by image size)"
        self.add_argument("--config", action="append", default=[], metavar="PRESET_OR_FILE", help=text)
        self.add_argument("--out", metavar="DIR", help="where to write (default: under runs/)")
        self.add_argument("--init", metavar="RUN", help="fine-tune this run, or `imagenet`")
        text = (
            "These beat every file. Unset ones come from the preset: a run's config.yaml has the values that it used."
        )
        group = self.add_argument_group("settings", text)
        for key, description in DESCRIPTIONS.items():
            _add_setting(group, key, description if tuning or not key.startswith("tune.") else argparse.SUPPRESS)

    def add_precision(self) -> None:
        text = "of the arithmetic; `auto` is bfloat16 where the device has it (default: float32)"
        self.add_argument("--precision", choices=CHOICES["runtime.precision"], default="float32", help=text)

    def add_data_settings(self) -> None:
        group = self.add_argument_group("settings")
        for key in Config().settings("data"):
            _add_setting(group, key, DESCRIPTIONS[key])


class Skipped:
    """Names each file that cannot be read, and lets the others go on."""

    count = 0

    def add(self, error: UserError) -> None:
        self.count += 1
        say(f"skipped {error}")

    def exit_status(self) -> int:
        return 2 if self.count else 0


def flags(options: argparse.Namespace) -> Settings:
    return {key: value for key, value in vars(options).items() if "." in key}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, received {text}")
    return int(text)


def command(body: Callable[[Arguments], int | None]) -> Callable[..., int]:
    """Turn a user's mistake into one line and exit status 2."""

    @functools.wraps(body)
    def main(arguments: Arguments = None) -> int:
        startup.is_command |= arguments is None
        try:
            return body(arguments) or 0
        except BrokenPipeError:  # as in `predict ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (UserError, OSError) as error:
            say(f"error: {error}")
            return 2
        except KeyboardInterrupt as interruption:
            say(str(interruption) or "Interrupted.")
            return 130

    return main


def _add_setting(group: Any, key: str, text: str) -> None:
    how: dict[str, Any] = {"type": parse_value}
    if key.endswith(("_column", "_pattern", ".source", "train.init")):  # YAML would misread a name or a pattern
        how = {}
    elif key == "data.exclude":
        how = {"action": "append"}
    choices = "|".join(CHOICES[key])
    group.add_argument(f"--{key}", default=argparse.SUPPRESS, metavar=choices or "X", help=text, **how)
