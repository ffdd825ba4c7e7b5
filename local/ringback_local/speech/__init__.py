"""Hearing and speaking on this machine. Most of it can be imported only with the extra."""

import os

# ONNX Runtime reports its use to its maker, unless this is set by the time that it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
