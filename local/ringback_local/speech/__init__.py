"""Speech recognition and synthesis on this machine. Most modules need the `speech` extra."""

import os

# ONNX Runtime reports its use to its maker, unless this is set by the time that it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
