"""Failures that a user can fix, and the wording helpers that their messages share."""

import difflib
import functools
import importlib
import re
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
_EXTRAS = {"onnx": "onnxruntime tf2onnx", "litert": "ai-edge-litert"}  # the others are named as their package
_AS_PYTHON = (
    (r": see `train --help`", ": see docs/settings.md"),
    (r"`train DATA --init (.+?)`", r'`fit(data, init="\1")`'),
    (r"(?<![\w-])--(config|init) (cifar10|imagenet)\b", r'\1="\2"'),
    (r"(?<![\w-])--(?=[a-z]+\.[a-z])", ""),
    (r"(?<![\w-])--(config|crops|data|init|out|split)(?![\w.])", r"\1="),
)


class UserError(Exception):
    """A mistake in the input. The message names the cause and the fix."""


class NotLearning(UserError):
    """Training was stopped because more of it would not help."""

    def __init__(self, verdict: str, detail: str) -> None:
        super().__init__(f"training {verdict}: {detail}")
        self.verdict = verdict


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal, after saving."""


def worded_for_python(function: Callable[P, R]) -> Callable[P, R]:
    """Name arguments and settings in the function's errors, where the commands' name flags."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except UserError as error:
            message = str(error)
            for flag, argument in _AS_PYTHON:
                message = re.sub(flag, argument, message)
            error.args = (message,)
            raise

    return call


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def some(names: Sequence[str], limit: int = 5) -> str:
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def optional_module(name: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UserError(f"this needs the [{extra}] extra: pip install {_EXTRAS.get(extra, extra)}") from None
