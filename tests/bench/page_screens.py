"""How soon the page's screens open in Chromium with 10,000 tasks and with 50, and its weight.

Two real servers take turns, each with a full chat.
Each time is from a reload to the screen's content being in the page.
"""

import random
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

from ringback_runtime.delivery.posts import Piece
from ringback_runtime.page.feed import Line, put_line
from tests.bench import history
from tests.bench.figures import Target, judge, ratio, spread, table
from tests.bench.staging import staged
from tests.support.browser import chromium, signed_in

SIZES = (10_000, 50)
WARM_UP, ROUNDS = 2, 15
SCREENS = {
    "Home": ("home", ".card.task"),
    "Tasks": ("tasks", ".card.task"),
    "Tasks, filtered": ("tasks?show=done&project=orchard", ".card.task"),
    "Tasks, searched": ("tasks?words=ba", ".card.task"),
    "One task": ("task/7", ".finding"),
    "A new task": ("start", ".choices"),
}
# Notes when each thing that a screen is waited for by first appears.
WATCH = """
window.appeared = {};
new MutationObserver(() => {
  for (const each of %r) if (document.querySelector(each)) appeared[each] ??= performance.now();
}).observe(document, { childList: true, subtree: true });
"""
WEIGHTS = """() => ["navigation", "resource"].flatMap((kind) => performance.getEntriesByType(kind))
  .map((it) => [it.initiatorType === "fetch", it.transferSize, it.decodedBodySize])"""


def fill_chat(context, dice):
    """Gives the page's chat all the lines that it keeps, each as long as a usual result."""
    for key in range(200):
        body = [Piece(text=history.words(dice, 120), style="markdown")]
        context.transact(partial(put_line, line=Line(key=f"{key:03}", at=time.time(), body=body)))


def opened(stack, new_tab, tasks):
    """Returns a tab on a server with this many tasks, and the bytes of its first load."""
    live = stack.enter_context(staged(has_phone=False))
    history.fill(live.installation.context(), random.Random(7), tasks=tasks, calls=0, events=0)
    fill_chat(live.installation.context(), random.Random(8))
    live.start()
    tab = signed_in(new_tab(), live, "--local")
    tab.wait_for_timeout(3000)  # It fetches every other screen once the first is drawn.
    tab.add_init_script(WATCH % [selector for _, selector in SCREENS.values()])
    return tab, tab.evaluate(WEIGHTS)


def time_to_open(tab, address, selector):
    tab.evaluate("address => history.replaceState(null, '', '#' + address)", address)
    tab.reload()
    took = tab.wait_for_function("it => appeared[it]", arg=selector).json_value()
    tab.wait_for_timeout(300)
    return took


def main():
    times = defaultdict(lambda: ([], []))
    with ExitStack() as stack:
        new_tab = stack.enter_context(chromium())
        (full, weights), (small, _) = (opened(stack, new_tab, size) for size in SIZES)
        for _ in range(WARM_UP + ROUNDS):
            for name, screen in SCREENS.items():
                for side, tab in enumerate((full, small)):
                    times[name][side].append(time_to_open(tab, *screen))
    rows = {name: [side[WARM_UP:] for side in sides] for name, sides in times.items()}
    cells = [(name, *map(spread, sides), f"{ratio(*sides):.2f}") for name, sides in rows.items()]
    table(("Milliseconds", "10,000 tasks", "50 tasks", "Ratio"), cells)
    for name, is_data in (("The page's files", False), ("The chat and other data", True)):
        sent, whole = (sum(each[at] for each in weights if each[0] == is_data) for at in (1, 2))
        print(f"{name}: {sent / 1000:.0f} KB as sent, and {whole / 1000:.0f} KB uncompressed.")
    judge(
        Target("The worst screen", max(ratio(*each) for each in rows.values()), 2, "times"),
        Target("The whole first load", sum(each[1] for each in weights) / 1000, 150, "KB"),
    )


if __name__ == "__main__":
    main()
