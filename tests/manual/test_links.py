"""Every link in the manual leads somewhere, and every page can be found."""

import pytest

from tests.support.manual import PAGES, README, ROOT, broken_links, links


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_the_readme_lists_every_page():
    listed = {README.resolve(), *(file for _, file, _ in links(README))}
    assert [page.name for page in PAGES if page.resolve() not in listed] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# What `doctor` says, and why\n## Twice\n## Twice\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Here\n"
        "[a](other.md#what-doctor-says-and-why) [b](other.md#twice-1) [c](#here)\n"
        "[d](https://example.org/gone.md) `[e](in-code.md)`\n"
        "[f](gone.md) [g](other.md#here) [h](#twice) ![i](gone.png)\n\n"
        "| In a table |\n|---|\n| [j](other.md#twice-2) |\n\n"
        '<img src="lost.png" width="300">\n'
    )
    broken = ["gone.md", "other.md#here", "#twice", "gone.png", "other.md#twice-2", "lost.png"]
    assert broken_links(page) == broken
