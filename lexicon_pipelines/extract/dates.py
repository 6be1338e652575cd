"""Parses dates as programs and people write them, in the calendars that publishers use.

`read_moment` and `find_days` read pages, and guess where they must. `parse_lastmod` reads sitemaps and feeds with the
same patterns, and never guesses.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.text import tidy, unaccented
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words.dates import ENGLISH_MONTHS, ERAS, MONTHS, MONTHS_BY_LANGUAGE, PERSIAN_MONTHS
from lexicon_pipelines.extract.zones import HOURS, offset, read_zone

_BUDDHIST_YEARS = range(2500, 2700)
_BUDDHIST_ERA = 543
_PERSIAN_YEARS = range(1300, 1500)
_PERSIAN_NEW_YEAR_1400 = date(2021, 3, 21)
_LASTMOD_YEARS = range(1700, 2200)  # outside lie placeholders such as 0001-01-01, and times that pandas cannot hold
_PAGE_UNIX_TIMES = range(10**9, 2 * 10**9)  # other numbers on a page are more likely IDs
_MAX_VALUE_CHARS = 1000
_MAX_LASTMOD_CHARS = 100
_YEAR_FIRST_LANGUAGES = ("ja", "ko", "zh")
_MONTHS = {unaccented(name): month for name, month in (MONTHS | PERSIAN_MONTHS).items()}

_WORD = r"[^\s\d.,،:;/|()\[\]<>\"'’·•–—-]"  # \w would leave out the vowel signs of Indic scripts and Thai
_THAI_MONTH = r"[ก-๛]{1,3}\.[ก-๛]"
_MONTH = rf"{any_of(name for name in MONTHS if ' ' in name)}|{_WORD}{{2,12}}|{_THAI_MONTH}"
_SECOND_NAME = r"(?: ?[/(] ?[ء-ي ]{2,14}\)?)?"  # Arabic names a month in both of its traditions
_BEFORE_SHORT_YEAR = rf" {_THAI_MONTH}\. ?|-[^\W\d]{{3}}-| [^\W\d]{{3,9}} ['’]"
_ORDINAL = r"(?:\.|st|nd|rd|th|er|[º°ª]|-?го)?"
# A date does not begin inside a number. Checked after the first digit, so that a search can skip ahead to digits.
_FIRST_DIGIT = r"\d(?<!\d\d)(?<!\d[./]\d)"
_DAY = rf"(?P<day>{_FIRST_DIGIT}\d?)"
_YEAR = rf"(?P<year>{_FIRST_DIGIT}\d{{3}})"
_NOT_IN_NUMBER = r"(?<!\d)(?<!\d[./])"
_FORMS = (
    rf"{_YEAR} ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)(?!\d(?!\d:))[日일]?",
    rf"{_DAY}(?P<mark> ?[./|-] ?)(?P<month>\d\d?) ?[./|-] ?(?P<year>\d{{4}})(?!\d)",
    rf"{_DAY}(?P<mark>[./])(?P<month>\d\d?)(?P=mark)(?P<year>\d\d)(?![./]?\d)",
    rf"{_DAY} (?:tháng|thg) (?P<month>\d\d?)(?:,| năm)? (?P<year>\d{{4}})(?!\d)",
    rf"{_DAY}{_ORDINAL}[ /-]{{0,3}}(?:de |of |d['’])?(?P<name>{_MONTH}){_SECOND_NAME}"
    r"[.,،]{0,2}[ /-]{0,3}(?:del? |พ\.ศ\. ?)?(?P<year>\d{4})(?!\d)",
    rf"{_NOT_IN_NUMBER}(?P<name>{_MONTH})\.?[ /-](?P<day>\d\d?){_ORDINAL}(?: ?[,،] ?|[ /-])(?P<year>\d{{4}})(?!\d)",
    rf"{_NOT_IN_NUMBER}(?P<name>{_MONTH}) (?P<day>\d\d?) \d\d:\d\d:\d\d (?:\S{{3,6}} )?(?P<year>\d{{4}})(?!\d)",
    rf"{_YEAR}(?:\.| m\.)?[ -](?P<name>{_MONTH})\.?[ -](?P<day>\d\d?)(?![\d:])",
    rf"{_YEAR}\. gada (?P<day>\d\d?)\. (?P<name>{_MONTH})",
    rf"{_DAY}(?={_BEFORE_SHORT_YEAR}).(?P<name>{_MONTH})\W{{1,2}}(?P<year>\d\d)(?![\d:])",
    rf"{_NOT_IN_NUMBER}(?P<era>{'|'.join(ERAS)}) ?(?P<year>\d{{1,3}}) ?年 ?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?日",
)
_PATTERNS = [lazy_pattern(form, re.IGNORECASE) for form in _FORMS]
# Every form holds one of these, which is much quicker to look for than the forms are.
YEAR = lazy_pattern(rf"\d(?:\d{{3}}|[./]\d\d?[./]\d\d| ?年|(?:{_BEFORE_SHORT_YEAR})\d\d(?!\d))")
_SECOND_NUMBER = lazy_pattern(r"\d\D++\d")  # most years stand alone, with no day near them
_MAX_DATE_CHARS = 32  # on either side of its year

# `fromisoformat` is quick and checks the digits, but alone it would read the zone of 2024-03-05+02:00 as a time.
_ISO = lazy_pattern(r"20..-..-..[T ]..:..(?::..(?:\.[0-9]++|:[0-9]++(?!$)|)|)(?:Z|[+-][0-9:]{4,5}|)")
_COMPACT = lazy_pattern(r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d):?(\d\d)(?::?(\d\d))?(Z|[+-][\d:]{2,5})?(?!\d)|$)")
_UNIX_TIME = lazy_pattern(r"(\d{9,10})(?:\d{3}|\.\d+)?")
_CLOCK = (
    r"(?P<hour>\d\d?)[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?: ?(?P<half>[ap])(?:\. ?)?m\b\.?)?"
)
_LASTMOD_ZONE = r" ?(?P<zone>[A-Z]{1,4}\b)?(?: ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?![\d:]))?"
_PAGE_CLOCK = lazy_pattern(rf"(?:T|[\s,.|@–-]{{1,4}}(?:(?:at|um|à|a las|alle|om|kl\.?|в) )?){_CLOCK}", re.IGNORECASE)
# PHP prints the zone for an unescaped T in a date format.
_LASTMOD_CLOCK = lazy_pattern(
    rf"(?:(?<=\d)(?:T|UTC|GMT) ?| )(?=\d\d?:){_CLOCK}{_LASTMOD_ZONE}(?:Z| ?UTC| ?GMT)?", re.IGNORECASE
)
_LASTMOD_NOISE = lazy_pattern(r"\(.*\)|\[.*\]|\b(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(ST|ND|RD|TH)\b|\b(AT|OF)\b")
_UNPADDED_DIGIT = lazy_pattern(r"(?<![+-]\d)(?<![+-]\d\d):(?=\d(?!\d))")
_MALFORMED_OFFSET = lazy_pattern(r"[+-](\d{3}|\d\d?:?[6-9]\d)(?!\d)")
_ZONE_AFTER_DAY = lazy_pattern(r"(?<=\d\d) ?(Z|UTC|GMT|[+-]\d\d:\d\d)$")
_NUMBER = lazy_pattern(r"\d+")
_NAME = lazy_pattern(r"[^\W\d_年月日년월일]+")

_LASTMOD_HOURS = HOURS | {"CST": -6}  # RFC 822, the format of feeds, defines the zones of the United States


class Moment(NamedTuple):
    """A moment is a day as its publisher states it, with the time of day if that is stated too."""

    day: date
    clock: time | None = None  # with the zone that it is stated in

    def on(self, day: date) -> "Moment":
        """Return the same instant, seen from a zone where it falls on the day before or after its day in UTC."""
        if self.instant is None:
            return self
        zone = timezone(timedelta(hours=12 * (day - self.instant.date()).days))
        return Moment(day, self.instant.astimezone(zone).timetz())

    @property
    def instant(self) -> datetime | None:
        return datetime.combine(self.day, self.clock).astimezone(UTC) if self.clock else None


class Mention(NamedTuple):
    """A mention is a day, and the place where a text names it."""

    day: date
    start: int
    end: int


def read_moment(value: str, language: str | None = None) -> Moment | None:
    """Return the first date in a value that is meant to hold one.

    A time without a zone is taken as UTC. A time in an unknown or ambiguous zone is left out.
    """
    if _ISO.fullmatch(value) and value[19:20] != ":":  # on a page, a colon after the seconds ends the time
        try:
            stated = datetime.fromisoformat(value)
            return Moment(stated.date(), time(stated.hour, stated.minute, stated.second, 0, stated.tzinfo or UTC))
        except ValueError:
            pass
    value = tidy(value[:_MAX_VALUE_CHARS])
    unix = _UNIX_TIME.fullmatch(value)
    if unix and value.isdigit() and int(unix[1]) in _PAGE_UNIX_TIMES:
        instant = datetime.fromtimestamp(int(unix[1]), UTC)
        return Moment(instant.date(), instant.timetz())
    compact = _COMPACT.fullmatch(value)
    if compact:
        value = _with_separators(compact)
    mention = next(find_days(value, language), None)
    if mention is None:
        return None
    clock = _PAGE_CLOCK.match(value, mention.end)
    if clock:
        with suppress(ValueError):
            stated = datetime.combine(mention.day, time(*_time_of_day(clock)), read_zone(value[clock.end() :]))
            if (east := stated.utcoffset()) is not None:  # a place's offset is known only together with the day
                return Moment(mention.day, stated.time().replace(tzinfo=timezone(east)))
    return Moment(mention.day)


def find_days(text: str, language: str | None = None) -> Iterator[Mention]:
    """Yield the days in a text that `tidy` has cleaned, in order. The language decides what 03/05/2024 means."""
    position = read_to = 0
    while year := YEAR.search(text, position):
        position = year.end()
        mention = _day_around(year, max(read_to, year.start() - _MAX_DATE_CHARS), (language or "").lower())
        if mention:
            position = read_to = max(position, mention.end)
            yield mention


def parse_lastmod(value: str) -> datetime | None:
    """Return the time in UTC, or None unless the value has exactly one meaning. A time without a zone is in UTC."""
    if len(value) > _MAX_LASTMOD_CHARS:
        return None
    if _ISO.fullmatch(value):
        try:
            stated = datetime.fromisoformat(value)
            return stated.astimezone(UTC) if stated.tzinfo else stated.replace(tzinfo=UTC)
        except ValueError:
            pass
    return _parse_other_lastmod(value)


@lru_cache(maxsize=16384)
def _parse_other_lastmod(value: str) -> datetime | None:
    text = value.strip().upper()
    unix = _UNIX_TIME.fullmatch(text)
    text = _LASTMOD_NOISE.sub(" ", _COMPACT.sub(_with_separators, text))
    text = _UNPADDED_DIGIT.sub(":0", " ".join(text.split()))
    clock = _LASTMOD_CLOCK.search(text)
    try:
        if unix:
            instant = datetime.fromtimestamp(int(unix[1]), UTC)
        elif clock:
            instant = _lastmod_instant(_lastmod_day(f"{text[: clock.start()]} {text[clock.end() :]}"), clock)
        else:
            instant = datetime.combine(_lastmod_day(_ZONE_AFTER_DAY.sub("", text)), time(), UTC)
    except ValueError:
        return None
    return instant if instant.year in _LASTMOD_YEARS else None


@lru_cache(maxsize=4096)
def _lastmod_day(text: str) -> date:
    """Return the one day that the whole text can mean, whatever its punctuation. Raise ValueError if there is none."""
    numbers, names = _NUMBER.findall(text), _NAME.findall(text.lower())
    is_rfc_822 = bool(names) and "-" not in text and all(len(number) <= 2 for number in numbers)  # has a short year
    if not ENGLISH_MONTHS.issuperset(names) or not (is_rfc_822 or any(int(n) in _LASTMOD_YEARS for n in numbers)):
        raise ValueError(text)
    if not names and len(numbers[0]) == 4:
        numbers += ["1"] * (3 - len(numbers))  # the W3C format allows a year or a month alone
    separator = "." if "." in text and not names else "-"
    spelling = separator.join([*numbers[:1], *(name[:3] for name in names), *numbers[1:]])
    match = next(filter(None, (pattern.fullmatch(spelling) for pattern in _PATTERNS)), None)
    day = _day(match.groupdict(), "en-gb") if match else None
    if not match or not day or day != _day(match.groupdict(), "en-us"):
        raise ValueError(text)
    return day


def _lastmod_instant(day: date, clock: re.Match[str]) -> datetime:
    hour, minute, second = _time_of_day(clock)
    zone = _lastmod_zone(clock)
    if not zone or _MALFORMED_OFFSET.search(clock[0]):
        raise ValueError(clock[0])
    if (hour, minute, second) > (24, 0, 0) or minute > 59 or second > 60:  # 24:00 and leap seconds exist
        raise ValueError(clock[0])
    microseconds = int((clock["fraction"] or "").ljust(6, "0")[:6])
    since_midnight = timedelta(0, 3600 * hour + 60 * minute + second, microseconds)
    return (datetime.combine(day, time(), zone) + since_midnight).astimezone(UTC)


def _with_separators(compact: re.Match[str]) -> str:
    year, month, day, hour, minute, second, zone = compact.groups("")
    return f"{year}-{month}-{day}" + (f"T{hour}:{minute}:{second or '00'}{zone}" if hour else "")


def _day_around(year: re.Match[str], start: int, language: str) -> Mention | None:
    if not _SECOND_NUMBER.search(year.string, start, year.end() + _MAX_DATE_CHARS):
        return None
    for pattern in _PATTERNS:
        match = pattern.search(year.string, start, year.end() + _MAX_DATE_CHARS)
        if match and match.start() <= year.start() < match.end() and (day := _day(match.groupdict(), language)):
            return Mention(day, *match.span())
    return None


def _day(parts: dict[str, str], language: str) -> date | None:
    year, day = int(parts["year"]), int(parts["day"])
    month = _month(parts["name"], language) if "name" in parts else int(parts["month"])
    if "era" in parts:
        year += ERAS[parts["era"]]
    elif len(parts["year"]) == 2 and "name" in parts:
        year += 2500 - _BUDDHIST_ERA if "." in parts["name"] else 2000 if year < 70 else 1900
    elif len(parts["year"]) == 2:
        if parts["mark"] == "." and len(parts["day"] + parts["month"]) < 4 and not language.startswith("de"):
            return None  # more likely the version of a program
        if language[:2] in _YEAR_FIRST_LANGUAGES:
            year, day = day, year
        year += 2000 if year < 70 else 1900
    elif year in _BUDDHIST_YEARS:
        year -= _BUDDHIST_ERA
    if "mark" in parts and (month > 12 or (day <= 12 and "." not in parts["mark"] and language in ("en", "en-us"))):
        day, month = month, day
    try:
        if parts.get("name") in PERSIAN_MONTHS or (year in _PERSIAN_YEARS and language[:2] == "fa"):
            return _from_persian(year, month, day) if year in _PERSIAN_YEARS else None
        return date(year, month, day) if 1000 <= year < 2500 else None
    except ValueError:
        return None


def _month(name: str, language: str) -> int:
    name = unaccented(name).replace(".", "")
    return MONTHS_BY_LANGUAGE.get(language[:2], {}).get(name) or _MONTHS.get(name, 0)


def _from_persian(year: int, month: int, day: int) -> date:
    """Convert a day of Iran's solar calendar. Raise ValueError if there is no such day."""
    if not (1 <= month <= 12 and 1 <= day <= (31 if month <= 6 else 30)):
        raise ValueError("the Persian calendar has no such day")
    leap_days = (8 * year + 21) // 33 - (8 * 1400 + 21) // 33  # eight in every 33 years
    days_before_month = 30 * (month - 1) + min(month - 1, 6)
    return _PERSIAN_NEW_YEAR_1400 + timedelta(365 * (year - 1400) + leap_days + days_before_month + day - 1)


def _time_of_day(clock: re.Match[str]) -> tuple[int, int, int]:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] in "pP" else 0)
    return hour, int(clock["minute"]), int(clock["second"] or 0)


def _lastmod_zone(clock: re.Match[str]) -> timezone | None:
    """Return None for an unknown abbreviation, and raise ValueError for an offset of a day or more."""
    if clock["sign"]:
        return offset(clock)
    hours = _LASTMOD_HOURS.get(clock["zone"] or "UTC")
    return None if hours is None else timezone(timedelta(hours=hours))
