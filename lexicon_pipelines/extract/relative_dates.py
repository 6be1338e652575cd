"""Reads relative dates such as "3 days ago", and tells a dateline's from those in prose, comments and teasers."""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import islice

from selectolax.lexbor import LexborNode

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.code_samples import is_in_code
from lexicon_pipelines.extract.dates import YEAR, Mention
from lexicon_pipelines.extract.excerpt import Line, ancestors, hints
from lexicon_pipelines.extract.text import tidy
from lexicon_pipelines.extract.title import Story
from lexicon_pipelines.extract.words import ages, any_of
from lexicon_pipelines.extract.words import dates as words

_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff"  # Thai, Japanese and Chinese put no space between words
_END = rf"(?:(?![^\W\d])|(?<=[{_UNSPACED}]))"
_NUMBER = rf"\d{{1,3}}|{any_of(ages.NUMBERS)}"
_UNIT = any_of(ages.SECONDS | ages.MONTHS)
_PART = lazy_pattern(rf"(?:(?P<number>{_NUMBER}) ?(?:de )?)?(?P<unit>{_UNIT})(?:{_END}|(?={any_of(ages.AGO_AFTER)}))")
_START = lazy_pattern(rf"(?<!\w)\w|[{_UNSPACED}]|(?<=[{_UNSPACED}])\w")
_LEAD = lazy_pattern(rf"(?:(?P<ago>{any_of(ages.AGO_BEFORE)}) )?(?:(?:{any_of(ages.ABOUT)}) ?)?")
_BETWEEN = lazy_pattern(rf",? ?(?:(?:{any_of(ages.AND)}) )?(?=\d)")
_AGO = lazy_pattern(rf"\.? ?(?:{any_of(ages.AGO_AFTER)}){_END}")
_NAMED_DAY = lazy_pattern(rf"(?:{any_of(ages.DAYS_AGO)}){_END}")
_WORD = lazy_pattern(r"[^\W\d]+")
_AGE_WORDS = frozenset(_WORD.findall(phrase)[-1] for phrase in (*ages.AGO_BEFORE, *ages.DAYS_AGO))
_AGE_ENDINGS = tuple(_WORD.findall(phrase)[-1] for phrase in ages.AGO_AFTER)  # as in "2hago"
_MAX_PARTS = 3  # as in "1 week, 2 days ago"
_MAX_MONTHS = 50 * 12
_PUBLISHED = lazy_pattern(any_of(words.PUBLISHED))
_UPDATED = lazy_pattern(any_of(words.UPDATED))
_NOT_PUBLISHED = lazy_pattern(any_of(words.UPDATED | words.DEADLINE | ages.OTHER_EVENTS))
_SEPARATOR = lazy_pattern(r"[|｜·•・,，/()（）\[\]—–]|(?<!\S)-(?!\S)")
_MARKED = lazy_pattern(r"date|datum|time|publish|posted|byline|meta|\bago\b|\bage\b")
_CLOCK = r"\d\d?(?:[:.h]\d\d| ?[ap]\.?m\b)"
_SEQUEL = lazy_pattern(rf"(?P<clock>(?:(?:{any_of(ages.JOINERS)})\.? |@ )?{_CLOCK})|(?:{any_of(ages.JOINERS)})(?: |$)")
_SENTENCE_END = lazy_pattern(r"[.!?。！？…][\"”’»]?$")
_HEADINGS = ("h2", "h3", "h4", "h5", "h6")
_INLINE = ("a", "b", "em", "i", "mark", "small", "span", "strong", "time", "u")
_MAX_DISTANCE = 20  # in lines from the headline
_MAX_DATELINE_CHARS = 120
_LABEL_CHARS = 30
_MAX_TEASER_CHARS = 300
_TITLE_WORDS = 4
_MAX_CHARS_WITH_AGES = 100_000
_MAX_LINE_WITH_AN_AGE = 500
_ANY_DAY = datetime(2020, 1, 1, tzinfo=UTC)


def find_ages(text: str, now: datetime, language: str | None = None) -> Iterator[Mention]:
    """Yield the days that a short line names by their age, in order."""
    text = text.replace("İ", "i").lower()  # the one capital whose lower case is longer
    if not _may_have_age(text):
        return
    position = 0
    for start in map(re.Match.start, _START.finditer(text)):
        if start >= position and (mention := _counted(text, start, now) or _named(text, start, now, language or "")):
            position = mention.end
            yield mention


def without_ages(lines: Iterable[str]) -> dict[str, str]:
    """Map each line that has an age, such as "3 days ago", to what is left of it without."""
    masked: dict[str, str] = {}
    room = _MAX_CHARS_WITH_AGES
    for line in lines:
        if len(line) > _MAX_LINE_WITH_AN_AGE:
            continue
        if (room := room - len(line)) < 0:
            break
        for age in reversed(list(islice(find_ages(line, _ANY_DAY), 10))):
            rest = masked.get(line, line)
            masked[line] = f"{rest[: age.start]}\0{rest[age.end :]}"
    return masked


def _may_have_age(text: str) -> bool:
    """Rule out most lines by their words, since the patterns are slow to compile, and are tried at every word."""
    said = _WORD.findall(text)
    if not _AGE_WORDS.isdisjoint(said) or any(map(text.__contains__, ages.UNITS_AGO)):
        return True
    return any(word.endswith(_AGE_ENDINGS) or (not word.isascii() and max(word) >= _UNSPACED[0]) for word in said)


def _named(text: str, start: int, now: datetime, language: str) -> Mention | None:
    name = _NAMED_DAY.match(text, start)
    if name is None:
        return None
    if name[0] in ages.ONLY_IN_LANGUAGE and language[:2] not in ages.ONLY_IN_LANGUAGE[name[0]].split():
        return None
    return Mention(now.date() - timedelta(ages.DAYS_AGO[name[0]]), *name.span())


def _counted(text: str, start: int, now: datetime) -> Mention | None:
    lead = _LEAD.match(text, start)
    part = _PART.match(text, lead.end()) if lead else None
    if lead is None or part is None:
        return None
    parts = [part]
    while len(parts) < _MAX_PARTS and (gap := _BETWEEN.match(text, parts[-1].end())):
        if (part := _PART.match(text, gap.end())) is None:
            break
        parts.append(part)
    ago = _AGO.match(text, parts[-1].end())
    if not (ago or lead["ago"] or parts[-1]["unit"] in ages.UNITS_AGO):
        return None
    seconds = sum(_count(part) * ages.SECONDS.get(part["unit"], 0) for part in parts)
    months = sum(_count(part) * ages.MONTHS.get(part["unit"], 0) for part in parts)
    if months > _MAX_MONTHS or not (parts[0]["number"] or seconds or months):  # "years ago" names no day
        return None
    return Mention(_months_before((now - timedelta(seconds=seconds)).date(), months), start, (ago or parts[-1]).end())


def _count(part: re.Match[str]) -> int:
    if number := part["number"]:
        return ages.NUMBERS.get(number) or int(number)
    return 2 if part["unit"] in ages.TWO_UNITS else int(part["unit"] in ages.ONE_UNIT)


def _months_before(day: date, months: int) -> date:
    year, month = divmod(12 * day.year + day.month - 1 - months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def find_relative_day(story: Story, now: datetime) -> date | None:
    """Return the day that the age near the headline gives. Several ages make a list of other pages, and give none."""
    days: set[date] = set()
    has_begun = False  # after the first paragraph, only a label or markup makes a dateline
    for _, line in story.top.lines(_MAX_DISTANCE):
        if len(line.text) > _MAX_DATELINE_CHARS:
            if days:
                break
            has_begun = True
        elif has_begun and any(node.tag in _HEADINGS for node in ancestors(line.element, 2)):
            break
        elif found := set(_on_line(line, now, story.document.language, needs_mark=has_begun)):
            element = line.element
            if not (story.top.is_boilerplate(element) or is_in_code(element) or _is_in_teaser(line, has_begun)):
                days |= found
    return days.pop() if len(days) == 1 else None


def _on_line(line: Line, now: datetime, language: str | None, *, needs_mark: bool) -> Iterator[date]:
    text, start = line.text, 0
    for mention in find_ages(text, now, language):
        before = _SEPARATOR.split(text[start : mention.start])[-1].strip()
        after = _SEPARATOR.split(text[mention.end :])[0].strip(" .")
        label = text[start : mention.start] if before or start else _label_before(line, now, language)
        label = f"{before or _SEPARATOR.split(label)[-1]} {after or _label_after(line, mention.end)}".lower()
        start = mention.end
        hint_text = " ".join(map(hints, ancestors(line.element, 2)))
        is_labelled = bool(_PUBLISHED.search(label)) and not _UPDATED.search(label)
        if not is_labelled and (_NOT_PUBLISHED.search(label) or _UPDATED.search(hint_text)):
            continue
        sequel = _SEQUEL.match(text[mention.end :].lstrip(" ,").lower())
        if not _is_label_or_name(before) or (after and not sequel and not _is_label_or_name(after)):
            continue
        is_marked = is_labelled or line.element.tag == "time" or bool(_MARKED.search(hint_text))
        # One word may as well be a heading, a tab or part of a name, as in "USA Today".
        is_word = text[mention.start : mention.end].lower() in ages.DAYS_AGO
        if is_word and not is_labelled and not (sequel and sequel["clock"]):
            is_doubtful = line.element.tag in ("a", "button", *_HEADINGS) or mention.day == now.date()
            if (before and not before.endswith(":")) or (after and not sequel) or (is_doubtful and not is_marked):
                continue
        if (is_marked or not needs_mark) and not _is_in_sentence(line, is_marked=is_marked):
            yield mention.day


def _is_label_or_name(text: str) -> bool:
    """Return whether the words beside an age are none, a label of publication, or a name such as "by Mira Quill"."""
    lower, parts = text.lower(), text.split()
    if not parts or (len(text) <= _LABEL_CHARS and (_PUBLISHED.search(lower) or lower.endswith((":", "：")))):
        return True
    if _PUBLISHED.match(lower):
        return True
    return len(parts) > 1 and all(part[0].isupper() for part in parts[1:])


def _label_before(line: Line, now: datetime, language: str | None) -> str:
    """Return the previous line if it is short enough for a label, and has no date of its own."""
    before = line.neighbour(forwards=False)
    if before is None or len(before.text) > _LABEL_CHARS or before.text[0].isdigit():  # as in "3 comments"
        return ""
    return "" if YEAR.search(before.text) or any(find_ages(before.text, now, language)) else before.text


def _label_after(line: Line, end: int) -> str:
    """Return a label that ends the element around an age, as in "<time>vor 2 Stunden</time> aktualisiert"."""
    after = line.neighbour(forwards=True) if end == len(line.text) else None
    parent = line.element.parent
    if after is None or parent is None or not _UPDATED.search(after.text.lower()) or " " in after.text:
        return ""
    return after.text if tidy(parent.text()).endswith(f"{line.text} {after.text}") else ""


def _is_in_sentence(line: Line, *, is_marked: bool) -> bool:
    """Return whether a line is prose, or an emphasised or linked part of it."""
    block = next((node for node in ancestors(line.element) if node.tag not in _INLINE), line.element)
    text = tidy(block.text()) if block.tag in ("p", "li") else line.text
    if not _SENTENCE_END.search(text) or text.lower().endswith((".m.", " h.")):
        return False
    return len(text) > _MAX_DATELINE_CHARS or not (_PUBLISHED.match(text.lower()) or (is_marked and text == line.text))


def _is_in_teaser(line: Line, has_begun: bool) -> bool:
    """Return whether a line shares a small box with a link to another story, whatever the box's class."""
    for node in ancestors(line.element, 4):
        if node.tag in ("article", "main", "header") or len(tidy(node.text())) > _MAX_TEASER_CHARS:
            return False
        links = [link for link in node.css("a[href]") if tidy(link.text()) != line.text]
        if any(map(_is_title, links)) or (links and has_begun and node.tag == "li"):
            return True
    return False


def _is_title(link: LexborNode) -> bool:
    is_heading = link.css_first(", ".join(_HEADINGS)) or (link.parent and link.parent.tag in _HEADINGS)
    return bool(is_heading) or (len(link.text().split()) >= _TITLE_WORDS and "author" not in hints(link))
