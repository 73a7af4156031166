"""Importing TensorFlow with this package's defaults, and without its chatter."""

import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

# TensorFlow reads this as it is imported, which a program may do itself, straight after importing this package.
if "tensorflow" not in sys.modules and platform.machine() in ("x86_64", "AMD64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # its batched products are 3-4 times faster

# Keras imports these if they are installed, for parts of it that no command uses.
_UNUSED_BY_KERAS = {"matplotlib.pyplot", "scipy.signal", "scipy.sparse", "sklearn"}
is_command = False  # then no user's code shares the process


def load_tensorflow() -> None:
    """Call before importing any module that uses TensorFlow. The user's own variables win."""
    os.environ.setdefault("NO_GCE_CHECK", "true")  # or TensorFlow looks for a cloud metadata server
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or each process takes all of every card's memory
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with _stderr_to(os.devnull if quiet else None), _lean() if is_command else nullcontext():
        import keras  # noqa: F401
        import tensorflow as tf

        tf.config.list_physical_devices()
    if quiet:
        tf.get_logger().setLevel("ERROR")


@contextmanager
def _lean() -> Iterator[None]:
    """Import less, and keep the collector from walking through all that is imported, now and at the exit."""
    hidden = _UNUSED_BY_KERAS - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()


@contextmanager
def _stderr_to(path: str | None) -> Iterator[None]:
    """TensorFlow's first lines ignore the log level and Python's streams."""
    original = os.dup(2)
    try:
        if path:
            with open(path, "w") as sink:
                os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
