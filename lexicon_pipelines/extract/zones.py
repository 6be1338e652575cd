"""Reads the time zone that follows a time of day: an offset, an abbreviation or a name."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.words import any_of, terms

# The abbreviations that have one meaning in practice, by their hours east of UTC.
_ABBREVIATIONS = {
    -10: "HST", -9: "AKST HDT", -8: "PST AKDT", -7: "MST PDT", -6: "MDT", -5: "EST CDT COT PET", -4: "EDT CLT VET BOT",
    -3.5: "NST", -3: "BRT ART UYT CLST ADT", -2.5: "NDT", -2: "BRST", 0: "Z UT UTC GMT WET", 1: "CET MEZ WEST WAT",
    2: "CEST MESZ EET OEZ SAST CAT", 3: "EEST OESZ MSK МСК TRT EAT IDT", 3.5: "IRST", 4.5: "AFT", 5: "PKT UZT",
    5.75: "NPT", 6.5: "MMT", 7: "WIB ICT", 8: "SGT HKT MYT PHT AWST WITA", 9: "JST KST WIT", 9.5: "ACST",
    10: "AEST CHST", 10.5: "ACDT", 11: "AEDT", 12: "NZST FJT", 13: "NZDT",
}  # fmt: skip
HOURS = {name: hours for hours, names in _ABBREVIATIONS.items() for name in names.split()}
_AMBIGUOUS = terms("IST, CST, BST, AST, GST, SST, AMT, ECT")
# These are also words: the first are zones only in capitals, the second also where no sentence goes on after them.
_ZONES_IN_CAPITALS = terms("ET, CT, MT, PT, WEST, WET, WAT, WIT, WITA, ART, CAT, EAT, COT, PET, VET, BOT, AFT")
_ZONES_AT_END = terms("EST, CET, IST, AST, AMT, UT, Z, EASTERN, PACIFIC")
_NEXT_WORD = lazy_pattern(r" (?!(?:by|on|updated)\b)[^\W\d_]", re.IGNORECASE)
# Most abbreviations end in T for "time", and so do these words.
_COMMON_WORDS = terms("""
    AT, IT, ACT, BUT, CUT, GET, GOT, HIT, HOT, LET, NET, NOT, OUT, PUT, SET, YET, SAT, OCT, SEPT, OKT, MIT, HET, TOT
    BEST, CHAT, EAST, EDIT, FACT, FAST, HOST, JUST, LAST, LEFT, LIST, MEET, MOST, MUST, NEXT, PART, PAST, POST, TEST
    TEXT, THAT, WHAT, SEIT, WELT, ZEIT, TOUT, ABOUT, ALERT, COURT, DRAFT, EVENT, FIRST, FRONT, GREAT, GUEST, NIGHT
    POINT, PRINT, RIGHT, SHORT, SPORT, START, TWEET, VISIT, ECRIT, ÉCRIT, KUNST, STADT
""")

# Each name stands for an abbreviation, or for a place whose offset depends on the day.
_NAMES = {
    "Z": "coordinated universal time, universal time, greenwich mean time",
    "EST": "eastern standard time",
    "EDT": "eastern daylight time",
    "Etc/GMT+6": "central standard time",  # these keys count hours west
    "CDT": "central daylight time",
    "MST": "mountain standard time",
    "MDT": "mountain daylight time",
    "PST": "pacific standard time",
    "PDT": "pacific daylight time",
    "CET": "central european standard time",
    "CEST": "central european summer time",
    "EEST": "eastern european summer time",
    "AEST": "australian eastern standard time",
    "AEDT": "australian eastern daylight time",
    "America/New_York": "et, eastern time, eastern",
    "America/Chicago": "ct, central time",
    "America/Denver": "mt, mountain time",
    "America/Los_Angeles": "pt, pacific time, pacific",
    "Europe/London": "british summer time, uk time",
    "Europe/Berlin": "central european time",
    "Europe/Athens": "eastern european time",
    "Europe/Moscow": "moscow time, moscow standard time, по москве",
    "Asia/Kolkata": "india standard time, indian standard time",
    "Asia/Shanghai": "china standard time, beijing time, 北京时间, 北京時間",
    "Asia/Tokyo": "japan standard time, 日本時間",
    "Asia/Seoul": "korea standard time, 한국시간",
}
_KEYS = {name: key for key, names in _NAMES.items() for name in terms(names)}

_ZONE = lazy_pattern(
    r"(?: ?(?:uhr|uur|hrs|hs|h)\b\.?)?,?(?P<separator> ?[|·•] ?| [/–—-] )? ?[(\[（]?(?:"
    # A sign after a separator, or between spaces after another zone than UTC, more likely begins a count of comments.
    r"(?:(?P<base>[a-z]{1,5})(?:(?<=utc|gmt)|(?! [+−-] )) ?|(?(separator)(?!)))(?P<sign>[+−-])(?(base) ?)"
    r"(?:(?P<hours>\d\d?)(?:[:.]?(?P<minutes>[0-5]\d))?(?![:.]?\d)|\d)"
    r"|(?P<key>(?-i:[A-Z][A-Za-z]{1,10}(?:/[A-Z][A-Za-z_-]{1,30}){1,2}))"
    r"|(?!et (?:mise?|modifiée?)\b)(?:"  # French for "and updated", which may be in capitals
    rf"(?P<name>{any_of(_KEYS)})\b(?! (?:europe|africa|standard|daylight))"
    r"|(?P<other_name>(?:(?!by |read(?:ing)? )[a-z]{1,12} ){1,3}time|ortszeit|heure locale|hora local)\b"
    r"|(?P<word>[^\W\d_]{1,5})\b))",
    re.IGNORECASE,
)


def read_zone(text: str) -> tzinfo | None:
    """Return the zone that a text begins with, UTC if it names none, and None if it is unknown or ambiguous."""
    zone = _ZONE.match(text)
    if zone is None:
        return UTC
    if zone["sign"]:
        if zone["base"] and not _is_zone(zone["base"], ""):
            return UTC
        return offset(zone) if zone["hours"] else None
    if zone["key"]:
        return _by_key(zone["key"]) or (UTC if zone["separator"] else None)  # as in "10:00 | News/Sport"
    if zone["other_name"]:
        return None
    name = zone["name"] or zone["word"]
    if not _is_zone(name, text[zone.end() :]):
        return UTC
    if zone["separator"] and zone["word"] and name in _ZONES_IN_CAPITALS:
        return None  # "10:00 | ART" may name a section
    key = name.upper() if name.upper() in HOURS else _KEYS.get(name.lower())
    return _by_key(key) if key else None


def _is_zone(name: str, after: str) -> bool:
    capitals = name.upper()
    if capitals in _ZONES_IN_CAPITALS:
        return name.isupper()
    if capitals in _ZONES_AT_END:
        return name.isupper() or not _NEXT_WORD.match(after)
    if capitals in HOURS or capitals in _AMBIGUOUS or name.lower() in _KEYS:
        return True
    return len(name) > 1 and name.isupper() and name.endswith("T") and name not in _COMMON_WORDS


def offset(match: re.Match[str]) -> timezone:
    """Return the zone in the groups `sign`, `hours` and `minutes`. Raise ValueError for a day or more."""
    minutes = 60 * int(match["hours"]) + int(match["minutes"] or 0)
    return timezone(timedelta(minutes=minutes if match["sign"] == "+" else -minutes))


def _by_key(key: str) -> tzinfo | None:
    if key in HOURS:
        return timezone(timedelta(hours=HOURS[key]))
    try:
        return ZoneInfo(key)
    except (KeyError, ValueError, OSError):
        return None
