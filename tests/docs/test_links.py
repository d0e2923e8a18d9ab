"""Every relative link in the README and the manual leads to a file, and to a heading in it."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
INDEX = ROOT / "docs" / "README.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def rendered(page):
    return MarkdownIt().enable("table").render(page.read_text(encoding="utf-8"))


def links(page):
    targets = re.findall(r'<(?:a href|img src)="([^"]*)"', rendered(page))
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"<h\d>(.*?)</h\d>", rendered(page))
    return {re.sub(r"<.*?>|[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def broken_links(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_heading_or_picture_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# It's `here`\n\n```sh\n# comment\n```\n\n[1](#its-here) [2](a.md#comment) [3](b.md)\n"
        '[4](https://example.com) <img src="c.png">'
    )
    assert broken_links(page) == ["a.md#comment", "b.md", "c.png"]


def test_the_index_lists_every_page():
    listed = {(INDEX.parent / link.partition("#")[0]).resolve() for link in links(INDEX)}
    assert {page.resolve() for page in PAGES if page != INDEX} <= listed


def test_a_page_that_the_source_names_exists():
    files = [ROOT / ".env.example", *ROOT.glob("deploy/*")]
    for package in ("bot", "tools", "policies"):
        for kind in ("py", "yaml", "toml"):
            files += ROOT.glob(f"{package}/**/*.{kind}")
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    named = re.findall(r"\bdocs/[\w./-]+\w", text)
    assert named and [name for name in named if not (ROOT / name).exists()] == []
