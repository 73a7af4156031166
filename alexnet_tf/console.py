"""Progress goes to standard error, so that standard output holds only results."""

import sys
from typing import Any

from tqdm import tqdm


def printable(text: str) -> str:
    """Escape what a terminal would act on or fail to encode: file names can hold anything."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    tqdm.write(printable(message), file=sys.stderr)


def progress_bar(description: str, total: int, **options: Any) -> tqdm:
    """A bar that appears only on a terminal."""
    return tqdm(desc=description, total=total, disable=None, leave=False, dynamic_ncols=True, **options)


def readable_size(count: float) -> str:
    return tqdm.format_sizeof(count, "B")
