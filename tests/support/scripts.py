"""Lints and type-checks the page's scripts. With `--write`, it also formats them."""

import subprocess
import sys

from tests.support.downloads import PAGE_TOOLS, ROOT, fetch_page_tools

if __name__ == "__main__":
    fetch_page_tools()
    programs = PAGE_TOOLS / "node_modules" / ".bin"
    commands = (
        [programs / "biome", "check", "--error-on-warnings", *sys.argv[1:]],
        [programs / "tsc"],
    )
    sys.exit(max(subprocess.call(each, cwd=ROOT) for each in commands))
