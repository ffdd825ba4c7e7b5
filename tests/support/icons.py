"""Draws the installed app's icons from icon.svg: python -m tests.support.icons"""

import re

from tests.support.browser import chromium
from tests.support.downloads import ROOT

STATIC = ROOT / "handlers/ringback_handlers/page/static"


def drawings():
    """Each icon's name, side and SVG."""
    rounded = (STATIC / "icon.svg").read_text()
    square = rounded.replace(' rx="8"', "")  # iOS rounds the corners itself.
    # Android may crop to a circle of 80% of the side, so the arrow is drawn smaller.
    padded = square.replace(
        "<path", '<path transform="translate(16 16) scale(.8) translate(-16 -16)"'
    )
    arrow = re.sub("<rect[^>]*>", "", rounded).replace("0 0 32 32", "5 4.5 22 22")
    yield from (("180", 180, square), ("192", 192, rounded), ("512", 512, rounded))
    yield from (("maskable", 512, padded), ("badge", 96, arrow))


if __name__ == "__main__":
    with chromium() as new_tab:
        tab = new_tab("desktop")
        for name, side, svg in drawings():
            tab.set_viewport_size({"width": side, "height": side})
            tab.set_content(f"<style>body {{ margin: 0 }} svg {{ display: block }}</style>{svg}")
            tab.screenshot(path=STATIC / f"icon-{name}.png", omit_background=True)
