"""A driver that says its prompt, a line of JSON, and ends by reporting what it was told next."""

import json
import os
import sys

if __name__ == "__main__":
    sys.stdin.readline()  # Its environment, which it already has.
    print(json.loads(sys.stdin.readline())["prompt"], flush=True)
    account = {"told": json.loads(sys.stdin.readline()), "variables": list(os.environ)}
    print(json.dumps({"type": "ended", "how": "done", "account": json.dumps(account)}), flush=True)
