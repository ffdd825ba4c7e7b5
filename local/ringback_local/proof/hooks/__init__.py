"""Programs that run inside a check, to have its test runner report each test.

Each does nothing unless RINGBACK_REPORTS names a folder. It unsets that once it has found a runner,
so that a test which runs tests of its own is left alone. It reads `selection.json` there, and
writes a line of JSON for each result. See `reports.py` for both forms.
"""
