import pytest

from lexicon_pipelines.extract.content import read_content
from lexicon_pipelines.extract.page import ContentOptions, ExtractOptions, Page
from tests.support.articles import paragraphs

LINES = paragraphs("frost")
STORY = "".join(f"<p>{line}</p>" for line in LINES)
OTHER = "".join(f"<p>{line}</p>" for line in paragraphs("seeds"))
NOTICE = "The ferry will not run on Monday, because the ramp is being painted."
ARTICLE = '<meta property="og:type" content="article">'
PRODUCT = '<script type="application/ld+json">{"@type": "Product"}</script>'


def lines(body, head="", url="https://example.test/a", **options):
    html = f"<!doctype html><html><head>{head}</head><body>{body}</body></html>".encode()
    text = read_content(Page(html, url, options=ExtractOptions(content=ContentOptions(**options)))).text
    return [line.strip() for line in (text or "").splitlines() if line.strip()]


@pytest.mark.parametrize(
    "boilerplate",
    [
        "<nav><a href=/>Home</a></nav>",
        "<div role=navigation>Home</div>",
        "<div class='siteFooter'>All rights reserved</div>",
        "<div id='side_sidebar'>Archive</div>",
        "<aside>Archive</aside>",
        "<div hidden>Thank you for your order</div>",
        "<div class='d-none'>Thank you for your order</div>",
        "<div style='display: none'>Thank you for your order</div>",
        "<span class=sr-only>Opens in a new window</span>",
        "<div class=byline>By Mira Quill</div>",
        "<noscript>Turn on JavaScript</noscript>",
        "<div><h3>You may also like</h3><div>Ten ways to store your seeds through the winter</div></div>",
    ],
)
def test_boilerplate_beside_the_paragraphs_is_left_out(boilerplate):
    assert lines(f"<h1>Frost</h1>{STORY}{boilerplate}") == ["Frost", *LINES]


@pytest.mark.parametrize(
    "part",
    [
        "<aside class=footnote role=note>Kept</aside>",
        "<section id=comments>Kept</section>",
        "<div class=section id=related-work>Kept</div>",
        "<pre><span class=comment>Kept</span></pre>",
        "<div role=tabpanel hidden>Kept</div>",
        "<div class='hidden md:block'>Kept</div>",
        "<div class=has-sidebar>Kept</div>",
        "<div class=css-1ad4x>Kept</div>",
        "<h2 class='anchor anchorWithStickyNavbar_LWe7' id=kept>Kept</h2>",
        "<details><div style='display:none'>Kept</div></details>",
        "<div class=faq-answer hidden>Kept</div>",
        "<button class=faq-question>Kept</button>",
    ],
)
def test_what_only_looks_like_boilerplate_is_kept(part):
    assert lines(f"<h1>Frost</h1>{STORY}{part}") == ["Frost", *LINES, "Kept"]


@pytest.mark.parametrize("around", ["<main><h1>Notice</h1>{}</main>", "<h1>Notice</h1>{}", "<h2>Notice</h2>{}"])
def test_a_long_banner_never_wins_over_a_short_page(around):
    assert lines(f"<div class=cookie-bar>{OTHER}</div>" + around.format(f"<p>{NOTICE}</p>")) == ["Notice", NOTICE]


def test_a_page_about_cookies_is_no_banner():
    body = f"<h1>Cookie policy</h1><p>{NOTICE}</p><div class=cookie-policy>{STORY}</div>"
    assert lines(body) == ["Cookie policy", NOTICE, *LINES]


def test_a_name_that_covers_most_of_the_text_is_no_boilerplate():
    assert lines("".join(f"<div class=review-comment>{line}</div>" for line in LINES)) == LINES


def test_an_article_in_like_blocks_is_whole_however_long_one_is():
    body = (
        f"<div class=part><div>{STORY}</div></div><div class=ad>Buy</div><div class=part><p>{NOTICE} Really.</p></div>"
    )
    assert lines(body, ARTICLE) == [*LINES, f"{NOTICE} Really."]


def test_an_article_is_narrowed_to_its_prose_and_keeps_its_title():
    body = f"<div><h1>Frost</h1><div>Garden, 3 min</div></div><div class=x>{STORY}</div><div>Shop here</div>"
    assert lines(body, ARTICLE) == ["Frost", *LINES]


def test_comments_that_outweigh_an_article_are_left_out():
    assert lines(f"<h1>Frost</h1>{STORY}<div id=comments>{OTHER * 3}</div>") == ["Frost", *LINES]


def test_the_comments_of_a_thread_are_its_content():
    body = f"<h1>Frost</h1>{STORY}<div class=comment><div class=user>mira</div><p>{NOTICE}</p></div>"
    assert lines(body, url="https://example.test/threads/frost.4711/") == ["Frost", *LINES, NOTICE]


def test_an_empty_shell_that_asks_for_javascript_has_no_text():
    assert lines("<noscript>You need to enable JavaScript to run this app.</noscript><div id=root></div>") == []


def test_a_page_that_is_all_in_noscript_is_read():
    assert lines(f"<div id=app>Loading</div><noscript><main>{STORY}</main></noscript>") == LINES


def test_a_listing_keeps_its_links():
    titles = [f"Story number {number}" for number in range(20)]
    body = "".join(f"<div><a href=/a>{title}</a><br><a href=/b>Read</a></div>" for title in titles)
    assert [line for line in lines(body, ARTICLE) if line != "Read"] == titles


def test_a_shop_s_second_copy_is_left_out_but_a_manual_may_repeat_itself():
    assert lines(f"<h1>Kettle</h1><div>{STORY}</div><div>{STORY}</div>", PRODUCT) == ["Kettle", *LINES]
    assert lines(f"<p>{NOTICE}</p><pre>fill()</pre><p>{NOTICE}</p>") == [NOTICE, "fill()", NOTICE]


@pytest.mark.parametrize("selector", [".spec", "//*[@class='spec']"])
def test_a_selector_takes_all_its_matches_in_place_of_detection(selector):
    body = f"<aside class=spec>Two <b class=spec>litres</b></aside><main>{STORY}</main><nav class=spec>Steel</nav>"
    assert lines(body, selector=("#missing", selector, "main")) == ["Two litres", "Steel"]


def test_a_page_without_a_match_is_detected_and_still_has_its_exclusions():
    body = f"<nav>Home</nav>{STORY}<p class=terms>Terms apply.</p>"
    assert lines(body, selector=("#missing",), exclude=(".terms",)) == LINES


def test_an_exclusion_wins_over_the_selector():
    assert lines("<div class=terms><p>Terms apply.</p></div><p>Steel</p>", selector=("p",), exclude=(".terms",)) == [
        "Steel"
    ]


@pytest.mark.parametrize("selector", ["p::text", "count(//p)", "//p[contains()]"])
def test_a_selector_that_gives_no_element_matches_nothing(selector):
    assert lines(f"<nav>Home</nav>{STORY}", selector=(selector,)) == LINES


def test_an_article_keeps_a_lead_that_has_a_block_of_another_kind():
    body = f"<article><div class=lead><p>{NOTICE} {NOTICE}</p></div><div class=body>{STORY}</div></article>"
    assert lines(body, ARTICLE) == [f"{NOTICE} {NOTICE}", *LINES]


def test_the_prose_under_the_title_is_kept_however_much_more_there_is_elsewhere():
    replies = "".join(f"<p>{line}</p>" for line in paragraphs("replies", 2000))
    found = lines(f"<div class=a><h1>Frost</h1>{STORY}</div><div class=b>{replies}</div>", ARTICLE)
    assert found[: len(LINES) + 1] == ["Frost", *LINES]


@pytest.mark.parametrize("name", ["cc-window", "cookie-banner", "promo-banner", "CybotCookiebotDialog"])
def test_a_banner_before_the_title_of_a_very_short_page_is_left_out(name):
    banner = f"<div class={name}><p>{'We use cookies. ' * ('promo' not in name)}{LINES[0]}</p></div>"
    assert lines(f"{banner}<div><h1>Contact</h1><p>Call 555.</p></div>") == ["Contact", "Call 555."]


def test_a_title_that_is_never_closed_keeps_the_article_within_it():
    assert lines(f"<h1>Frost<div>{STORY}</div>") == ["Frost", *LINES]


def test_a_recipe_for_cookies_is_no_banner():
    assert lines(f"<main><h1>Oats</h1><p>{NOTICE}</p><div class='recipe cookies'>{STORY}</div></main>")[2:] == LINES


@pytest.mark.parametrize(
    "block", ["<ul><li>Kept</li></ul>", "<table><tr><td>Kept</table>", "<blockquote>Kept</blockquote>"]
)
def test_an_article_keeps_its_blocks_without_prose(block):
    body = f"<article><h1>Frost</h1><div class=text>{STORY}</div><div class=other>{block}</div></article>"
    assert lines(body, ARTICLE) == ["Frost", *LINES, "Kept"]


def test_dates_and_authors_stay_in_tables_and_sentences():
    table = "<table><tr><th>When</th><th>Who</th></tr><tr><td class=date>4 May</td><td class=author>Ann</table>"
    *_, row, sentence = lines(f"{STORY}{table}<p>Opens <time>9:00</time> daily.</p>", ARTICLE)
    assert (row.replace("|", " ").split(), sentence) == (["4", "May", "Ann"], "Opens 9:00 daily.")


def test_a_manual_s_section_may_have_its_heading_as_its_id():
    body = f"{STORY}<div id=pagination><h2>Pagination</h2><pre>page=2</pre></div><div id=login>Sign in</div>"
    assert lines(body) == [*LINES, "Pagination", "page=2"]


@pytest.mark.parametrize("heading", ["10 responses to a crisis", "Popular products of 1900", "Latest news"])
def test_a_heading_that_prose_follows_is_kept(heading):
    assert lines(f"{STORY}<h2>{heading}</h2>{OTHER}", ARTICLE)[len(LINES)] == heading


@pytest.mark.parametrize("start", ["<h2>See also</h2><ol>", "<ol class=references>"])
def test_an_article_keeps_its_references_but_not_its_teasers(start):
    items = "<li><a href=/a>Port</a></li><li><a href=/b>Dock</a></li></ol>"
    assert lines(STORY + start + items, ARTICLE)[-2:] == ["Port", "Dock"]
    assert lines(f"{STORY}<ol>{items}", ARTICLE) == LINES


def test_two_lists_may_have_the_same_item():
    assert lines(f"<ul><li>{NOTICE}</ul><h2>Pro</h2><ul><li>{NOTICE}</ul>") == [NOTICE, "Pro", NOTICE]
