"""Reads a number as shops write it, in any country's notation."""

import re
from decimal import Decimal

from lexicon_pipelines.base.patterns import lazy_pattern

_MAX_CHARS = 60  # a longer row of digits is no amount, and might not fit a float
_CONTEXT = 12  # characters on each side of a number, in which its sign and currency are looked for

_PLAIN = str.maketrans(
    dict.fromkeys("\t\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))), " ")
    | dict.fromkeys("\u2018\u2019\u02bc\xb4`\u066c", "'")  # the last is Arabic's thousands separator
    | dict.fromkeys("\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u2060\u2066\u2067\u2068\u2069\ufeff", "")
    | {"\uff0e": ".", "\uff0c": ",", "\uff0d": "-", "\u2013": "-"}
)
_SYMBOL = "[$\xa2-\xa5\u058f\u09f3\u0e3f\u20a0-\u20c0\ufdfc\uff04\uffe0\uffe1\uffe5\uffe6]"
_NUMBER = lazy_pattern(
    r"""(?P<whole>
          \d{1,2} (?:,\d\d){1,8} ,\d{3} (?!\d)  # lakhs and crores
        | (?!0) \d{1,3} (?P<separator>[.,' ]) \d{3} (?!\d) (?: (?P=separator) \d{3} (?!\d) )*+
        | \d++
    ) (?: [.,\u066b] (?P<fraction>\d++) )?""",
    re.VERBOSE,
)
# Shops set the cents in an element of their own, which leaves a currency or a space before them.
_CENTS = lazy_pattern(
    rf"(?:[€$£]| ?€[.,]| [.,])(\d\d)(?![.,]?\d|%|{_SYMBOL})| ?€ (\d\d) *$|(?: [.,]|[.,] )(\d\d) ?{_SYMBOL}(?!\d)"
)
_CENTS_AFTER_A_CURRENCY = lazy_pattern(r"(?: [.,]|[.,] )(\d\d) *$")
_BARE_POINT = lazy_pattern(r"(?:^|[\s(\u2212-])\.\Z")  # not that of "Rs.499"
_POINT_AFTER_A_SYMBOL = lazy_pattern(r"[$£€]\.\Z")
_MINUS = lazy_pattern(rf"(?:(?:^|[\s(:=]|{_SYMBOL})-|\u2212 ?)(?:[A-Z]{{0,2}}{_SYMBOL} ?)?\.?\Z")


def _currency(names: str) -> re.Pattern[str]:
    """Match a currency beside the number, for which a null character stands."""
    return lazy_pattern(rf"(?<![^\W\d])(?:{names})\.? ?\0|\0 ?(?:{names})(?![^\W\d])", re.IGNORECASE)


_CURRENCY = _currency(
    rf"[a-z]{{0,2}}{_SYMBOL}|[.,]-|euros?|usd|gbp|chf|dkk|sek|nok|isk|pln|czk|huf|ron|try|rub|uah|inr|idr|vnd|jpy"
    "|krw|cny|ars|clp|cop|mxn|brl|cad|aud|eur|kr|rm|rp|rs|s/|tl|zł|kč|ft|lei|đ|руб|грн|円|元|원"
)
_CURRENCY_WITH_THREE_DECIMALS = _currency(r"kwd|kd|bhd|bd|omr|jod|jd|tnd|dt|lyd|د\.ك|د\.ب|ر\.ع|د\.ت")

_DECIMAL_POINT = "en ja zh ko he th hi bn ta te mr gu ur ms fil tl sw ga cy mt de-ch de-li it-ch es-mx es-us es-pe"
_DECIMAL_COMMA = (
    "de fr it pt nl da sv no nb nn fi is pl cs sk sl hr sr bs bg mk ro hu el tr ru uk be lt lv et sq ca eu gl id vi az "
    "kk ka hy af es-es es-ar es-cl es-co es-uy es-ve"  # Spanish without a country may have either
)
_DECIMAL_MARKS = dict.fromkeys(_DECIMAL_POINT.split(), ".") | dict.fromkeys(_DECIMAL_COMMA.split(), ",")


def parse_number(text: str, language: str | None = None) -> Decimal | None:
    """Return the first number in the text, or None. `language` is the page's, such as `de` or `es-MX`.

    In `1.299` and `1,299` the mark separates thousands, unless `_is_decimal_mark` finds a reason against that.
    """
    text = text.translate(_PLAIN).strip()
    match = _NUMBER.search(text)
    if match is None or len(match[0]) > _MAX_CHARS:
        return None
    before, after = text[max(match.start() - _CONTEXT, 0) : match.start()], text[match.end() :]
    whole, fraction = match["whole"], match["fraction"]
    if fraction is None:
        is_ambiguous = match["separator"] in (".", ",") and whole.count(match["separator"]) == 1
        if whole.isdecimal() and (
            _BARE_POINT.search(before) or (_POINT_AFTER_A_SYMBOL.search(before) and len(whole) < 3)
        ):
            whole, fraction = "0", whole
        elif cents := _cents(before, after):
            fraction = cents
        elif is_ambiguous and _is_decimal_mark(whole, before, after[:_CONTEXT], language):
            whole, fraction = whole.split(match["separator"])
    number = Decimal(re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else ""))
    return number.copy_negate() if number and _MINUS.search(before) else number


def _cents(before: str, after: str) -> str | None:
    if re.search(rf"{_SYMBOL} ?\Z", before):  # so in "$19$25", the second symbol starts another price
        match = _CENTS_AFTER_A_CURRENCY.match(after)
    else:
        match = _CENTS.match(after) or (None if before else re.fullmatch(r" €(\d\d)", after))
    return match and "".join(match.groups(""))


def _is_decimal_mark(number: str, before: str, after: str, language: str | None) -> bool:
    """Decide about the only mark of a number, which has three digits after it."""
    mark, around = number[-4], f"{before}\0{after}"
    if _CURRENCY_WITH_THREE_DECIMALS.search(around):
        return mark == "." or _decimal_mark(language) == ","
    if mark != _decimal_mark(language) or int(number[-3:]) == 0:
        return False
    # Few prices have three decimals, and many shops keep their theme's language or notation. Fuel is "1,799 €".
    return not _CURRENCY.search(around) or (mark == "," and after.lstrip().startswith("€"))


def _decimal_mark(language: str | None) -> str | None:
    tag = (language or "").lower().replace("_", "-")
    return _DECIMAL_MARKS.get(tag) or _DECIMAL_MARKS.get(tag.partition("-")[0])
