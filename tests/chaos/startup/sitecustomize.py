"""Adds the fault run's offset to the wall clock of each Python process that starts with this."""

import mmap
import os
import time

with open(os.environ["CHAOS_CLOCK"], "rb") as file:  # noqa: PTH123
    offset = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)).cast("d")

_true_ns = time.time_ns
time.time_ns = lambda: _true_ns() + int(offset[0] * 1e9)
time.time = lambda: time.time_ns() / 1e9
