"""The time that Ringback's processes see. The machine's own clock is never touched."""

import mmap
import time
from pathlib import Path

STARTUP = Path(__file__).with_name("startup")


class ShiftedClock:
    sleep = staticmethod(time.sleep)

    def __init__(self, file):
        file.write_bytes(bytes(8))
        with file.open("r+b") as opened:
            self._offset = memoryview(mmap.mmap(opened.fileno(), 0)).cast("d")
        self.variables = {"CHAOS_CLOCK": str(file), "PYTHONPATH": str(STARTUP)}

    @property
    def offset(self):
        return self._offset[0]

    def time(self):
        return time.time() + self.offset

    def jump(self, seconds):
        self._offset[0] += seconds
