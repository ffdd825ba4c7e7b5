"""The Lambda functions. Each does all of its work before it returns."""

import gc

gc.set_threshold(100_000)  # A caller waits through a cold start, which makes little garbage.
