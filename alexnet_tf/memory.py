"""Huge pages for TensorFlow's tensors, as NumPy asks for its arrays."""

import ctypes
import mmap
import os
from functools import cache

import numpy as np
import tensorflow as tf

_MAX_BYTES = 2**32  # of address space: a page costs memory only once it is written


@cache
def use_huge_pages() -> None:
    """oneDNN's allocator keeps what it is given back, so later tensors are cut from this block's pages."""
    if not hasattr(mmap, "MADV_HUGEPAGE") or tf.config.get_visible_devices("GPU"):  # only Linux has it
        return
    size = min(_MAX_BYTES, os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 4)
    block = tf.raw_ops.Empty(shape=[size // 4], dtype=tf.float32, init=False)
    start = np.asarray(memoryview(block)).ctypes.data // mmap.PAGESIZE * mmap.PAGESIZE
    ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
