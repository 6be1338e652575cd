import re
from functools import cache
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tests.support.installation import PROJECT

README = PROJECT / "README.md"
PAGES = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    """The file and the anchor of each relative link or image."""
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = (urlsplit(target) for child in inline if (target := child.attrGet("href") or child.attrGet("src")))
    return [
        ((page.parent / (url.path or page.name)).resolve(), unquote(url.fragment)) for url in targets if not url.scheme
    ]


def anchors(page):
    """As GitHub names them."""
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    headings = (inline.content for before, inline in pairs if before.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}
