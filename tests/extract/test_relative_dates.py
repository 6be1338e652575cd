from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lexicon_pipelines.extract.metadata import find_metadata
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.relative_dates import find_ages

NOW = datetime(2024, 3, 31, 1, 30, tzinfo=UTC)
AGES = {
    date(2024, 3, 31): "today|just now|5 mins ago|an hour ago|vor einer Stunde|час назад|un'ora fa|30分钟前|5 perce",
    date(
        2024, 3, 30
    ): "Yesterday|gestern|昨天|어제|vor 2 Stunden|about 2 hours ago|2h ago|vor 2 Std|2時間前|منذ ساعتين",
    date(2024, 3, 28): "3 days ago|three days ago|vor 3 Tagen|il y a 3 jours|hace 3 días|há 3 dias|3 giorni fa"
    "|acum 3 zile|3 dagen geleden|för 3 dagar sedan|3 päivää sitten|3 dni temu|před 3 dny|3 napja|3 дня назад"
    "|3 дні тому|πριν από 3 ημέρες|3 gün önce|3 hari yang lalu|3 ngày trước|منذ ٣ أيام|۳ روز پیش|לפני 3 ימים"
    "|3 दिन पहले|৩ দিন আগে|3 วันที่แล้ว|3天前|三天前|3日前|3일 전",
    date(2024, 3, 22): "1 week, 2 days ago|1 week 2 days ago|vor 1 Woche und 2 Tagen",
    date(2024, 2, 29): "a month ago|1个月前|il y a un mois",
    date(2022, 3, 31): "2 years ago|il y a 2 ans",
}
STORY = "<p>" + "The hives on the roof came through the winter well, and the keepers are pleased. " * 4 + "</p>"
DAY = date(2024, 3, 5)


@pytest.mark.parametrize(("text", "day"), [(text, day) for day, texts in AGES.items() for text in texts.split("|")])
def test_ways_to_write_an_age(text, day):
    assert list(find_ages(text, NOW)) == [(day, 0, len(text))]


@pytest.mark.parametrize(
    "text", ["3 days", "in 3 days", "5 min read", "years ago", "vor Jahren", "999 years ago", "2024 days ago", "hier"]
)
def test_what_is_no_age(text):
    assert list(find_ages(text, NOW, "de")) == []


@pytest.mark.parametrize("text", ["3dago", "(3 days ago)", "Mira・3 days ago", "投稿3 days ago", "x|il y a 3 jours"])
def test_an_age_needs_no_spaces_around_its_words(text):
    assert [mention.day for mention in find_ages(text, NOW)] == [date(2024, 3, 28)]


def test_hier_is_yesterday_in_french():
    assert [mention.day for mention in find_ages("Hier", NOW, "fr-CA")] == [date(2024, 3, 30)]


fragments = st.sampled_from(
    ["999", "0", "٣", "²", "a", " ", ", ", "vor ", " ago", "weeks", "years", "天", "前", "İ", "ayer"]
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(fragments | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_gives_days_that_are_not_in_the_future(text):
    assert all(each.day <= NOW.date() and each.start < each.end <= len(text) for each in find_ages(text, NOW))


def served(below="", end="", header="Wed, 06 Mar 2024 01:00:00 GMT"):
    html = f"<html lang=en><meta charset=utf-8><title>Bees</title><article><h1>Bees</h1>{below}{STORY}{end}</article>"
    return find_metadata(Page(html.encode(), "https://hive.test/bees", {"date": header} if header else {}))


@pytest.mark.parametrize(
    "markup",
    [
        '<p class="byline">By Mira Quill, <span class="date">1 day ago</span></p>',
        '<div><a href="/mira">Mira Quill</a> · 2 hours ago · 5 min read</div>',
        "<p>By Mira Quill 2 hours ago</p>",
        "<p>Posted 2 hours ago by Mira Quill.</p>",
        "<p>Yesterday</p>",
        "<p>Yesterday at 9:30 p.m.</p>",
        "<p>Gestern, 21:30 Uhr</p>",
        "<time>vor 2 Stunden</time>",
        "<p>发布于1天前</p>",
        "<p>Updated 5 minutes ago | Published 1 day ago</p>",
        "<p><span>1 day ago</span> <span>Updated</span> <span>5 minutes ago</span></p>",
        "<p><span>3 comments</span> <span>1 day ago</span></p>",
        f'{STORY}<p class="date">1 day ago</p>',
    ],
)
def test_an_age_gives_a_day_but_no_time(markup):
    page = served(markup, end='<h2>More</h2><p class="date">4 days ago</p>')
    assert (page.date, page.published_at, page.sources["date"]) == (DAY, None, "relative date")


@pytest.mark.parametrize("header", [None, "soon", "Thu, 01 Jan 1970 00:00:00 GMT"])
def test_an_age_needs_the_time_of_the_response(header):
    assert served("<time>1 day ago</time>", header=header).date is None


@pytest.mark.parametrize("header", ["Wednesday, 06-Mar-24 01:00:00 GMT", "Wed Mar  6 01:00:00 2024"])
def test_the_older_formats_of_the_date_header(header):
    assert served("<time>1 day ago</time>", header=header).date == DAY


def test_an_absolute_date_comes_first():
    assert served("<time>1 day ago</time>", end="<p>Published 1 March 2024</p>").date == date(2024, 3, 1)


@pytest.mark.parametrize(
    "markup",
    [
        "<p>Updated 2 hours ago</p>",
        "<p><b>Last updated:</b> <time>2 hours ago</time></p>",
        '<span class="updated"><time>2 hours ago</time></span>',
        "<p>vor 2 Stunden aktualisiert</p>",
        "<p><time>vor 2 Stunden</time> aktualisiert</p>",
        "<p>2時間前に更新</p>",
        "<p><span>Joined</span> <time>2 years ago</time></p>",
        '<div class="comment"><time>2 hours ago</time></div>',
        "<aside><h3>Latest</h3><time>2 hours ago</time></aside>",
        '<div><h3><a href="/wasps">Wasps</a></h3><time>2 hours ago</time></div>',
        '<ul><li><a href="/wasps">Wasps are back in town</a> <time>2 hours ago</time></li></ul>',
        "<div>Wasps <time>2 hours ago</time></div><div>Ants <time>3 days ago</time></div>",
        "<pre>2 hours ago</pre>",
        "<p>The first hive came 3 years ago.</p>",
        "<p>Three years ago, the first hive came.</p>",
        "<p>We opened it <em>yesterday</em>, and all was well.</p>",
        "<p>Yesterday we opened the hive</p>",
        '<p class="byline">Mira Quill, USA Today</p>',
        "<h2>Yesterday</h2>",
        '<a href="/new">Today</a>',
        "<p>Order today</p>",
    ],
)
def test_the_age_of_something_else_is_not_the_pages(markup):
    assert (served(markup).date, served(end=markup).date) == (None, None)
