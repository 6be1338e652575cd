"""Finds when a page was published, as opposed to updated, commented on or served, and when it was modified."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from email.utils import parsedate_to_datetime
from itertools import chain, islice

from selectolax.lexbor import LexborNode

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.code_samples import code_runs, is_in_code
from lexicon_pipelines.extract.dates import YEAR, Moment, find_days, read_moment
from lexicon_pipelines.extract.document import Document, Found
from lexicon_pipelines.extract.excerpt import Line, hints, lines_within
from lexicon_pipelines.extract.relative_dates import find_relative_day
from lexicon_pipelines.extract.text import tidy
from lexicon_pipelines.extract.title import Story
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words import dates as words

Dated = Found[Moment]

RELATIVE_DATE = "relative date"  # the source of a date that was worked out from an age such as "3 days ago"

_PUBLICATION_TAGS = (
    *("article:published:time", "citation:publication:date", "citation:online:date", "citation:date"),
    *("dc:date:issued", "dcterms:issued", "dcterms:created", "dc:date:created", "itemprop:datepublished"),
)
# Publishing systems have many names of their own, such as parsely-pub-date and firstpublishedtime.
_OTHER_PUBLICATION_TAG = lazy_pattern(r"pub(?:lish(?:ed)?|lication)?[-:]?(?:date|time|at$)|published$")
_GENERAL_TAGS = ("date", "dc:date", "dcterms:date", "sailthru:date", "itemprop:datecreated", "created", "displaydate")
_MODIFICATION_TAGS = ("article:modified:time", "og:updated:time")
# Not last-modified, which repeats the HTTP header, and on generated pages is the time of the request.
_OTHER_MODIFICATION_TAGS = (
    *("dcterms:modified", "dc:date:modified", "dc:modified", "itemprop:datemodified", "schema:datemodified"),
    *("article:modified", "og:article:modified:time", "datemodified", "date:modified", "lastmod", "revised"),
)
_MARKED = "time, [class*=date i], [class*=publish], [class*=datum], [itemprop~=datePublished], [property*=date]"
_PUBLISHED = lazy_pattern(any_of(words.PUBLISHED))
_DATED = lazy_pattern(any_of(words.DATE))
_UPDATED = lazy_pattern(any_of(words.UPDATED))
_DEADLINE = lazy_pattern(rf"\b(?:{any_of(words.DEADLINE)})\w*\W+(?:\w{{1,4}}\W+)?$")
_MORE_WORDS = lazy_pattern(r",?(?: [^\W\d]+){4}")
_TRAILING_LABEL = lazy_pattern(
    rf"[\d\s:時分()（）月火水木金土日]{{0,14}}(?:最終)?(?:{any_of(words.TRAILING)})(?![\w:：]| \d)"
)
_DATE_ATTRIBUTES = ("data-datetime", "data-timestamp", "data-date", "data-time", "data-published", "data-unixtime")
_SCRIPT_DATE = lazy_pattern(
    rb"ub(?:lish(?:ed|ing)?_?(?:[Dd]ate|[Aa]t|[Tt]ime|[Oo]n)?|(?:lication)?_?(?:[Dd]ate|[Tt]ime))"
    rb"""\\?["']? ?[:=] ?\\?["'](\d{4}-\d\d-\d\d[^"'\\]{0,30})"""
)

# The hAtom format demands the class "updated", so themes give it to a post's only date, whichever that is.
_HATOM = "hatom"
_EARLIEST = date(1900, 1, 2)
_EPOCH = (date(1969, 12, 31), date(1970, 1, 1))  # what an empty field turns into
_FIRST_WEB_YEAR = 1991  # an earlier date in a page's text is what the text is about
_WORLD_HOURS, _EUROPE_HOURS = (-10, 12), (0, 3)  # the farthest that a zone is from UTC
_CLOSE_DISTANCE, _MAX_DISTANCE = 12, 30  # in lines from the headline
_MAX_DATELINE_CHARS = 120
_LABEL_CHARS = 30
_MAX_CANDIDATES = 30

_URL_YEAR = r"(?P<year>(?:19|20)\d\d)"
_URL_DAYS = [
    lazy_pattern(rf"[/_=-]{form}")
    for form in (
        rf"{_URL_YEAR}/(?P<month>\d\d?|[a-z]{{3,9}})/(?P<day>\d\d?)(?=/|$)",
        rf"{_URL_YEAR}(?P<mark>[/_-]?)(?P<month>\d\d)(?:(?P=mark)|/)(?P<day>\d\d)(?!\d)",
        rf"(?<=/){_URL_YEAR}/(?P<month>\d\d)-?(?P<day>\d\d)/.",
        rf"(?P<day>\d\d)-(?P<month>\d\d)-{_URL_YEAR}(?!\d)",
    )
]
_ANY_YEAR = lazy_pattern(_URL_YEAR)
_URL_MONTH = lazy_pattern(rf"/{_URL_YEAR}/(0[1-9]|1[0-2])/")


def find_published(story: Story) -> Dated | None:
    found = _first_plausible(_candidates(story))
    return _in_local_time(found, story) if found else None


def find_modified(document: Document) -> Found[datetime] | None:
    """Return the time of the last change that the page declares, in UTC. A day alone is its midnight."""
    found = _first_plausible(_read(document, _declared_modifications(document)))
    return Found(found.value.instant or datetime.combine(found.value.day, time(), UTC), found.source) if found else None


def _declared_modifications(document: Document) -> Iterator[Found[str]]:
    data = document.linked_data
    for entities, tags in ((data.articles, _MODIFICATION_TAGS), (data.pages, _OTHER_MODIFICATION_TAGS)):
        if entities:
            yield from _from_json_ld(data.values("dateModified", entities))
        yield from document.meta(*tags)


def _first_plausible(candidates: Iterable[Dated]) -> Dated | None:
    for found in candidates:
        if is_plausible(found.value.day):
            return found
    return None


def is_plausible(day: date) -> bool:
    latest = datetime.now(UTC).date() + timedelta(days=1)  # it may be tomorrow already where the publisher is
    return _EARLIEST <= day <= latest and day not in _EPOCH


def _candidates(story: Story) -> Iterator[Dated]:
    """Yield the dates that the page offers, the most trusted first."""
    document, data = story.document, story.document.linked_data
    yield from _read(document, _from_json_ld(data.values("datePublished", data.articles)))
    yield from _read(document, document.meta(*_PUBLICATION_TAGS))
    yield from _read(document, _from_json_ld(data.values("datePublished", data.pages)))
    yield from _read(document, document.meta(*filter(_OTHER_PUBLICATION_TAG.search, document.meta_names)))

    deferred: list[Dated] = []
    yield from _defer_hatom(deferred, chain(_in_heading(story), _near_headline(story, 1, _CLOSE_DISTANCE)))
    yield from _in_url(document)
    yield from _without_year(story)
    yield from _read(document, document.meta(*_GENERAL_TAGS))
    yield from _read(document, _from_json_ld(chain(data.values("dateCreated"), data.values("uploadDate"))))
    yield from _defer_hatom(deferred, chain(_near_headline(story, _CLOSE_DISTANCE + 1, _MAX_DISTANCE), _marked(story)))
    yield from _in_scripts(document)
    yield from _in_text(story)
    yield from deferred
    yield from _relative(story)


def _relative(story: Story) -> Iterator[Dated]:
    try:
        stated = parsedate_to_datetime(story.document.date_header or "")
        served = stated.astimezone(UTC) if stated.tzinfo else stated
    except (ValueError, OverflowError):
        return
    if served.year >= _FIRST_WEB_YEAR and (day := find_relative_day(story, served)):
        yield Found(Moment(day), RELATIVE_DATE)


def _from_json_ld(values: Iterable[str]) -> Iterator[Found[str]]:
    return (Found(value, "json-ld") for value in values)


def _read(document: Document, values: Iterable[Found[str]]) -> Iterator[Dated]:
    for found in islice(values, _MAX_CANDIDATES):
        if moment := read_moment(found.value, document.language):
            yield Found(moment, found.source)


def _defer_hatom(deferred: list[Dated], candidates: Iterable[Dated]) -> Iterator[Dated]:
    """Yield the dates of publication, and add hAtom's to `deferred`, since those are only a last resort."""
    for found in candidates:
        if found.source == _HATOM:
            deferred.append(found)
        else:
            yield found


def _in_url(document: Document) -> Iterator[Dated]:
    for url in (document.url, document.canonical_href or ""):
        if day := _day_in_url(url):
            yield Found(Moment(day), "url")


def _in_scripts(document: Document) -> Iterator[Dated]:
    """Yield the date in the data of a page's scripts, unless there are several days: some are then other stories'."""
    values = [match[1] for match in islice(_SCRIPT_DATE.finditer(b"".join(document.scripts)), _MAX_CANDIDATES)]
    if len({value[:10] for value in values}) == 1:
        yield from _read(document, [Found(values[0].decode("latin-1"), "script")])


def _in_heading(story: Story) -> Iterator[Dated]:
    for mention in islice(find_days(story.kicker, story.document.language), 1):
        if mention.day.year >= _FIRST_WEB_YEAR and not _UPDATED.search(story.kicker.lower()):
            yield Found(Moment(mention.day), "dateline")


def _without_year(story: Story) -> Iterator[Dated]:
    """Yield a dateline such as "March 5", if the page's URL names that month and its year."""
    if month := _month_in_url(story.document.url):
        for _, line in story.top.lines(_CLOSE_DISTANCE):
            moment = read_moment(f"{line.text} {month.year}") if len(line.text) < _LABEL_CHARS else None
            if moment is None or moment.day.replace(day=1) != month:
                continue
            if not story.top.is_boilerplate(line.element) and not is_in_code(line.element):
                yield Found(moment, "dateline")


def _near_headline(story: Story, nearest: int, farthest: int) -> Iterator[Dated]:
    for distance, line in story.top.lines(farthest):
        dates = list(_on_line(line, story.document.language)) if distance >= nearest else None
        if dates and (distance == 1 or not story.top.is_boilerplate(line.element)) and not is_in_code(line.element):
            yield from dates


def _marked(story: Story) -> Iterator[Dated]:
    """Yield the dates in elements that are marked as dates, anywhere in the story."""
    language = story.document.language
    for element in story.whole.select(_MARKED)[:_MAX_CANDIDATES]:
        if story.whole.is_boilerplate(element):
            continue
        lines = list(lines_within(element, limit=4))
        if not lines and (moment := _machine_readable(element, language)) and not is_in_code(element):
            yield from _unless_update(Found(moment, "time tag"), "", element)
        for line in lines:
            yield from (found for found in _on_line(line, language) if not is_in_code(line.element))


def _on_line(line: Line, language: str | None) -> Iterator[Dated]:
    if moment := _machine_readable(line.element, language):
        label = f"{_label_before(line)} {line.text[:_LABEL_CHARS]}"
        yield from _unless_update(Found(moment, "time tag"), label, line.element)
        return
    text, start = line.text, 0
    if len(text) == 4 and text.isdigit() and (parent := line.element.parent):  # day, month and year set apart
        text = " ".join(part.text for part in lines_within(parent, limit=5))
    # In a paragraph, only a date at the start is a dateline; later ones are what the text is about.
    for mention in find_days(text if len(text) <= _MAX_DATELINE_CHARS else text[: 2 * _LABEL_CHARS], language):
        label = text[start : mention.start]
        if trailing := _TRAILING_LABEL.match(text, mention.end):
            label = trailing[0]
        elif start == 0 and len(label) < _LABEL_CHARS // 2:
            label = f"{_label_before(line)} {label}"
        start = trailing.end() if trailing else mention.end
        if mention.day.year >= _FIRST_WEB_YEAR and not _is_in_prose(text[: mention.start], text[mention.end :]):
            yield from _unless_update(Found(Moment(mention.day), "dateline"), label, line.element)


def _is_in_prose(before: str, after: str = "") -> bool:
    """Return whether a date between these texts is a deadline, or is in the middle of a sentence."""
    if _DEADLINE.search(before[-_LABEL_CHARS:].lower()):
        return True
    more_words = _MORE_WORDS.match(after)
    return bool(before and more_words and more_words[0].islower() and not _PUBLISHED.search(before.lower()))


def _label_before(line: Line) -> str:
    """Return the end of the previous line, without words that come before another date and so label that one."""
    before = line.neighbour(forwards=False)
    return YEAR.split(before.text[-_LABEL_CHARS:])[-1] if before else ""


def _machine_readable(element: LexborNode, language: str | None) -> Moment | None:
    if element.tag != "time" and (parent := element.parent) and parent.tag == "time":
        element = parent
    attributes = element.attributes
    value = attributes.get("datetime") or attributes.get("content")
    if not value and element.tag == "abbr":  # as microformats had it
        value = attributes.get("title")
    if not value and not attributes.keys().isdisjoint(_DATE_ATTRIBUTES):
        value = next(filter(None, map(attributes.get, _DATE_ATTRIBUTES)), None)
    return read_moment(value, language) if value else None


def _unless_update(found: Dated, label: str, element: LexborNode) -> Iterator[Dated]:
    """Yield the date, unless its label or else its markup says that it is the date of an update."""
    is_publication = _is_publication(label.lower())
    if is_publication is None:
        hint_text = hints(element)
        is_publication = _is_publication(hint_text)
        if is_publication is False and "updated" in hint_text.split():
            yield Found(found.value, _HATOM)
    if is_publication is not False:
        yield found


def _is_publication(label: str) -> bool | None:
    """Return whether a label means publication rather than an update, or None if it does not say."""
    if _PUBLISHED.search(label):
        return True
    if _UPDATED.search(label):
        return False
    return True if _DATED.search(label) else None


def _in_text(story: Story) -> Iterator[Dated]:
    """Yield dates from short lines anywhere in the story: those labelled as published, then one that stands alone."""
    text = story.whole.text
    alone: dict[date, str] = {}
    code: set[str] | None = None  # looked for only once there is a date
    for year in islice(YEAR.finditer(text), 10 * _MAX_CANDIDATES):
        before = text[max(0, year.start() - _MAX_DATELINE_CHARS) : year.start()]
        run = before.rpartition("\0")[2] + text[year.start() : year.end() + _MAX_DATELINE_CHARS].partition("\0")[0]
        line = tidy(run)
        mention = next(find_days(line, story.document.language), None) if len(line) < _MAX_DATELINE_CHARS else None
        if mention is None or mention.day.year < _FIRST_WEB_YEAR:
            continue
        label = tidy(before.replace("\0", " "))[-2 * _LABEL_CHARS :].lower()
        is_publication = _is_publication(YEAR.split(label)[-1])
        is_alone = is_publication is None and len(line) - (mention.end - mention.start) < _LABEL_CHARS // 2
        if not is_publication and (not is_alone or _is_in_prose(line[: mention.start])):
            continue
        code = code_runs(story.whole) if code is None else code
        if code and text[text.rfind("\0", 0, year.start()) + 1 :].partition("\0")[0] in code:
            continue
        if is_alone:
            alone.setdefault(mention.day, run)
        elif not story.whole.is_boilerplate_text(run):
            yield Found(Moment(mention.day), "dateline")
    own = (day for day, run in islice(alone.items(), _MAX_CANDIDATES) if not story.whole.is_boilerplate_text(run))
    days = list(islice(own, 2))
    if len(days) == 1:  # several make a list or a calendar
        yield Found(Moment(days[0]), "lone date")


def _in_local_time(found: Dated, story: Story) -> Dated:
    """Move a UTC time to the day that readers see, if a time zone explains it. Many systems write only UTC."""
    moment = found.value
    if moment.clock is None or moment.clock.utcoffset():
        return found
    is_european = (story.document.language or "")[:2] in words.EUROPEAN_LANGUAGES
    west, east = ((moment.clock.hour + hours) // 24 for hours in (_EUROPE_HOURS if is_european else _WORLD_HOURS))
    if west == east == 0:
        return found
    seen = chain(
        (dated.value.day for dated in _in_url(story.document)),
        (
            day.day
            for _, line in story.top.lines(_CLOSE_DISTANCE // 2)
            for day in find_days(line.text[:60], story.document.language)
            if not is_in_code(line.element)
        ),
    )
    day = next(seen, None)
    if day and (day - moment.day).days in (west, east):
        return Found(moment.on(day), found.source)
    return found


def _day_in_url(url: str) -> date | None:
    for pattern in _URL_DAYS if _ANY_YEAR.search(url) else ():
        if (match := pattern.search(url)) and (moment := read_moment("{year}-{month}-{day}".format_map(match))):
            return moment.day
    return None


def _month_in_url(url: str) -> date | None:
    """Return the first day of the month in a URL's path."""
    match = _URL_MONTH.search(url)
    return date(int(match[1]), int(match[2]), 1) if match else None
