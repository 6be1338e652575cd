from datetime import UTC, date, datetime

import pytest

from lexicon_pipelines.extract.document import Document
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.published import find_modified

DAY = date(2024, 3, 5)


def tag(name, content):
    return f'<meta name="{name}" content="{content}">'


@pytest.mark.parametrize(
    ("head", "source"),
    [
        ('<meta property="article:published_time" content="2024-03-05T09:30:00+01:00">', "opengraph"),
        ('<meta itemprop="datePublished" content="2024-03-05">', "microdata"),
        ('<meta property="schema:datePublished" content="2024-03-05">', "rdfa"),
        (tag("DC.date.issued", "2024-03-05"), "dublin core"),
        (tag("citation_publication_date", "2024/03/05"), "citation tag"),
        (tag("first-publish-date", "March 5, 2024"), "meta tag"),
        (tag("date", "05.03.2024"), "meta tag"),
        ('<script>var page = {"publishedAt":"2024-03-05T09:30:00Z"}</script>', "script"),
    ],
)
def test_tags_beat_the_day_of_an_update(article, head, source):
    page = article(head=tag("article:modified_time", "2024-06-01") + head)
    assert (page.date, page.sources["date"]) == (DAY, source)


@pytest.mark.parametrize(
    "markup",
    [
        '<time datetime="2024-03-05">Tuesday</time>',
        '<span property="dc:date" content="2024-03-05">Tuesday</span>',
        '<abbr class="published" title="2024-03-05">Tuesday</abbr>',
        '<span class="date" data-timestamp="1709631000">3 hours ago</span>',
        "<p>Updated 1 June 2024 | Published 5 March 2024</p>",
        "<p><b>Mis à jour le</b> 01/06/2024</p><p>Publié le 5 mars 2024</p>",
        '<time class="updated" datetime="2024-06-01">June</time><time datetime="2024-03-05">March</time>',
        "<p>更新：2024年6月1日 发布：2024年3月5日</p>",
        "<p>2024年6月1日 更新</p><p>2024年3月5日 公開</p>",
        "<p>수정 2024.06.01 입력 2024.03.05 09:30</p>",
        "<div><span>5</span><span>Mar</span><span>2024</span></div>",
    ],
)
def test_a_dateline(article, markup):
    assert article(markup).date == DAY


@pytest.mark.parametrize(
    "path", ["2024/03/05/bees", "2024/3/5/bees", "2024/mar/05/bees", "bees-2024-03-05", "20240305/1"]
)
def test_the_url(article, path):
    page = article(url=f"https://hive.test/{path}")
    assert (page.date, page.sources["date"]) == (DAY, "url")


def test_a_dateline_without_a_year_takes_it_from_the_url(article):
    assert article('<span class="date">March 5</span>', url="https://hive.test/2024/03/bees").date == DAY


def test_a_line_at_the_end(article):
    assert article(end="<p>" + "More. " * 2000 + "</p><p>Veröffentlicht am 5. März 2024</p>").date == DAY


@pytest.mark.parametrize(
    "parts",
    [
        {"above": "<header><p>Saturday, 1 June 2024</p></header>"},
        {"above": '<div class="current-date">1 June 2024</div>'},
        {"after": '<div id="comments"><time datetime="2024-06-01">1 June 2024</time></div>'},
        {"after": "<aside><p>Published 1 June 2024</p></aside>"},
        {"end": "<p>" + "The keepers met in the hall, as they do in every season. " * 3 + "It was 1 June 2024.</p>"},
        {"head": tag("date", "1970-01-01T00:00:00Z")},
        {"head": tag("date", "2400-01-01")},
        {"url": "https://hive.test/item/20241399"},
    ],
)
def test_banners_comments_and_placeholders_give_no_date(article, parts):
    assert article(**parts).date is None


@pytest.mark.parametrize(
    "parts",
    [
        {"below": "<p>Last updated: 5 March 2024</p>"},
        {"below": "<p>更新时间：2024-03-05</p>"},
        {"below": '<time itemprop="dateModified" datetime="2024-03-05">Tuesday</time>'},
        {"end": "<p>Änderungsdatum: 05.03.2024</p>"},
        {"head": tag("article:modified_time", "2024-03-05")},
    ],
)
def test_the_day_of_an_update_is_not_the_date(article, parts):
    assert article(**parts).date is None


def test_a_theme_may_give_a_posts_only_date_the_class_updated(article):
    assert article('<time class="entry-date updated" datetime="2024-03-05">Tuesday</time>').date == DAY


def test_a_countrys_domain_outweighs_a_templates_american_english(article):
    assert article("<p>03/05/2024</p>", lang="en-US").date == DAY
    assert article("<p>05/03/2024</p>", lang="en-US", url="https://hive.example.uk/bees").date == DAY


def test_a_time_in_utc_falls_on_the_day_that_readers_see(article):
    page = article("<p>March 5, 2024</p>", head=tag("article:published_time", "2024-03-06T02:30:00Z"))
    assert (page.date, page.published_at) == (DAY, datetime(2024, 3, 6, 2, 30, tzinfo=UTC))


def test_a_day_without_a_time_has_no_instant(article):
    page = article(head=tag("date", "2024-03-05"))
    assert (page.date, page.published_at) == (DAY, None)


def test_no_european_zone_explains_the_day_before(article):
    page = article("<p>4. März 2024</p>", head=tag("article:published_time", "2024-03-05T08:00:00Z"), lang="de")
    assert page.date == DAY


@pytest.mark.parametrize(
    "line",
    [
        "On 6 June 1998 the first hive was set up in the garden.",
        "Delivery by 3 March 2024",
        "Angebot gültig bis zum 03.03.2024",
    ],
)
def test_a_date_that_a_sentence_is_about_is_not_the_pages(article, line):
    assert article(f"<p>{line}</p>").date is None


@pytest.mark.parametrize("place", ["below", "end"])
@pytest.mark.parametrize(
    "sample",
    [
        "<pre>Hive 3.6 (Dec 19 2017, 06:04:45)\nDate: 2017-12-19</pre>",
        '<pre><code>"published": "2017-12-19"</code></pre>',
        '<pre><span class="hljs-date">2017-12-19</span></pre>',
        '<div class="update-example"><pre>2017-12-19</pre></div>',
        *(f"<p><{name}>2017-12-19</{name}></p>" for name in ("code", "samp", "kbd", "TEXTAREA")),
        '<div class="highlight"><div class="line"><span>Date: 2017-12-19</span></div></div>',
        '<table><tr><td class="blob-code js-file-line">2017-12-19</td></tr></table>',
    ],
)
def test_a_code_sample_gives_no_date(article, place, sample):
    parts = {"below": "", "end": "<p>More.</p>" * 40}
    parts[place] += sample
    assert article(**parts).date is None
    parts["end"] += "<p>Published 5 March 2024</p>"
    assert article(**parts).date == DAY


def test_a_date_counts_though_a_code_sample_repeats_it(article):
    assert article(end="<p>More.</p>" * 40 + "<pre><code>2024-03-05</code></pre><p>2024-03-05</p>").date == DAY


@pytest.mark.parametrize(
    "markup", ['<span class="highlight">5 March 2024</span>', '<div class="highlight"><p>5 March 2024</p></div>']
)
def test_a_highlighted_dateline_is_no_code(article, markup):
    assert article(markup).date == DAY


def modified(head):
    return find_modified(Document(Page(f"<head>{head}</head><h1>Bees</h1>".encode(), "https://hive.test/")))


@pytest.mark.parametrize(
    ("markup", "source"),
    [
        ('<meta property="article:modified_time" content="{}">', "opengraph"),
        ('<meta property="og:updated_time" content="{}">', "opengraph"),
        ('<script type="application/ld+json">{{"@type": "Article", "dateModified": "{}"}}</script>', "json-ld"),
        ('<script type="application/ld+json">{{"@type": "WebPage", "dateModified": "{}"}}</script>', "json-ld"),
        ('<meta name="DCTERMS.modified" content="{}">', "dublin core"),
        ('<meta itemprop="dateModified" content="{}">', "microdata"),
    ],
)
def test_the_time_of_the_last_change(markup, source):
    assert modified(markup.format("2024-03-05T12:00:00+01:00")) == (datetime(2024, 3, 5, 11, tzinfo=UTC), source)
    assert modified(markup.format("2024-03-05")) == (datetime(2024, 3, 5, tzinfo=UTC), source)


@pytest.mark.parametrize("value", ["", "soon", "1970-01-01T00:00:00Z", "0001-01-01T00:00:00+01:00", "2400-01-01"])
def test_a_placeholder_is_no_time_of_a_change(value):
    assert modified(tag("article:published_time", "2024-03-05") + tag("article:modified_time", value)) is None
