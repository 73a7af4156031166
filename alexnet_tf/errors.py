"""Failures that a user can fix, and the wording helpers that their messages share."""

import difflib
import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType


class UserError(Exception):
    """A mistake in the input. The message names the cause and the fix."""


class NotLearning(UserError):
    """Training was stopped because more of it would not help."""

    def __init__(self, verdict: str, detail: str) -> None:
        super().__init__(f"training {verdict}: {detail}")
        self.verdict = verdict


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal, after saving."""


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
        package = name.split(".")[0]
        raise UserError(f"this needs {package}: pip install {package}, or install the [{extra}] extra") from None
