"""Parses the text of a byline into names."""

import re

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.dates import find_days
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words import bylines as words
from lexicon_pipelines.extract.words.bylines import GIVEN_NAMES

_INTRODUCTIONS = words.BY | words.WRITTEN_BY
_LABELS = _INTRODUCTIONS | words.AUTHOR
_LEADING_LABEL = lazy_pattern(
    rf"\W{{0,4}}(?:(?:{any_of(_INTRODUCTIONS)})(?: ?[:：] ?| |$)|(?:{any_of(words.AUTHOR)})(?: ?[:：/／|｜=＝] ?|$))"
)
# After a date, a time or punctuation. The first lookbehind rejects most spaces, so the others seldom run.
_LATER_BY = lazy_pattern(
    rf" (?<=[\d|·•,/–—mr-] )(?:(?<![mr] )|(?<=uhr )|(?<=\d [ap]m )|(?<=\d[ap]m ))"
    rf"(?:{any_of(_INTRODUCTIONS - words.ALSO_NOT_BY)})(?::? |:?$)"
)
_LATER_AUTHOR = lazy_pattern(rf"[ (（【](?:{any_of(words.AUTHOR)}) ?[:：] ?")
_HAN = "\u3400-\u9fff"
_REPORTER = lazy_pattern(any_of(words.REPORTER))
_REPORTERS = lazy_pattern(
    rf"(?:^|[\s(（【〔\[/=]|[报報社网網约約习習])(?:记者|記者)[ :：]?([{_HAN}]{{2,3}}(?:[ 、][{_HAN}]{{2,3}}){{0,4}})"
    rf"(?=$|[\s)）】〕\]/／]|报道|報導)(?!.?[摄攝])"
    r"|(?<![가-힣])([가-힣]{2,4}(?:[·,] ?[가-힣]{2,4}){0,4}) ?(?:선임|수습|인턴|객원)?(?:기자|특파원)(?![가-힣])"
)
# A Japanese name has a space in it, but is seldom three characters on both sides of that.
_CHINESE_NAMES = lazy_pattern(rf"[{_HAN}]{{3}} [{_HAN}]{{3}}|[{_HAN}]{{2,3}}(?: [{_HAN}]{{2,3}}){{2,}}")
_NOISE = lazy_pattern(r"\([^()]*\)|（[^（）]*）|<[^<>]*>|(?<!\S)(?:\S*(?:@|\[at\]|://)|www\.|/\S)\S*")
_AFTER_EMAIL = lazy_pattern(r"[^\s@]++@[^\s(]++ \(([^()]+)\)")  # as feeds name an author
_END = lazy_pattern(rf" [-–—] |[|｜•:：(（»›©]|(?<![{_HAN}])·|//|(?<![^\s,])\d")
# "Ortega y Gasset" is one name, so a conjunction of one letter needs two words after it.
_NAME_SEPARATOR = lazy_pattern(
    rf" ?[,;，；、/&+] ?(?:(?:and|und|et) )?| (?:AND|UND|ET|{any_of(word for word in words.AND if len(word) > 1)}) "
    rf"| (?:{any_of(word for word in words.AND if len(word) == 1)}) (?=\S+ \S)"
    r"|(?<=[ء-ي]) و (?=\S)"
)
# Arabic joins its "and" to the next word, but some names begin with that letter too.
_ARABIC_PAIR = lazy_pattern(r"(\S+ \S+(?: \S+)?) و([ء-ي]+ \S+(?: \S+)?)")
_BULLET = lazy_pattern(r" ?[|•·] ?(?=([^|•·,]+))")
_WORD_OF_NAME = lazy_pattern(r"[^\d\s!?:;=%$€#*<>{}\[\]()\\_。]+")
_NICKNAME = lazy_pattern(r"[^\W\d][\w.'-]{0,28}\w")
_DOMAIN = lazy_pattern(r"\w\w\.(?:com|org|net|info|news|[a-z]{2})$")
_STOP_WORDS = _LABELS | words.PLACEHOLDERS | words.AND | words.JOBS | words.DEGREES | words.SOURCE
_SUFFIXES = words.JOBS | words.DEGREES
_STRIPPED_CHARS = "\"'“”„«»-–— "
_MAX_BYLINE_CHARS = 1000
_MAX_WORDS = 8


def after_label(text: str) -> str | None:
    """Return what follows a label such as "By" or "Author:", which may be empty, or None if there is no label."""
    lower = text.replace("İ", "i").lower()  # the one letter that gets longer in lower case
    label = _LEADING_LABEL.match(lower) or (_later_label(lower) if len(text) < 120 else None)
    if label is None:
        return None
    rest = text[label.end() :]
    is_given_name = label[0][:-1] in words.ALSO_NAMES and text[0].isupper() and " " not in re.split("[,:]", rest)[0]
    return None if is_given_name else rest


def _later_label(text: str) -> re.Match[str] | None:
    by = _LATER_BY.search(text)
    author = _LATER_AUTHOR.search(text) if ":" in text or "：" in text else None
    return by if author is None or (by and by.start() <= author.start()) else author


def reporters(text: str) -> list[str]:
    """Return the names that Chinese or Korean text marks as those of its reporters."""
    if text.isascii() or not _REPORTER.search(text) or not (match := _REPORTERS.search(text)):
        return []
    names = re.split("[ 、·,]+", match[1] or match[2])
    return [name for name in names if name not in words.REPORTER and name not in words.AFTER_NAME]


def read_names(byline: str, *, any_case: bool = False) -> list[str]:
    """Return the people in a tidied byline, or else its desks and agencies, without labels, jobs, places or dates.

    Capitals are what tells a name from running text. Set `any_case` for a byline that is known to be one.
    """
    byline = byline[:_MAX_BYLINE_CHARS]
    if names := reporters(byline):
        return names
    byline = _names_only(byline)
    if byline[:1] >= _HAN[0] and _CHINESE_NAMES.fullmatch(byline):
        return best_names(byline.split())
    if " و" in byline and (pair := _ARABIC_PAIR.fullmatch(byline)):
        byline = ", ".join(pair.groups())
    family, _, given = byline.partition(", ")
    if given.lower() in GIVEN_NAMES and " " not in family and family.lower() not in GIVEN_NAMES:
        byline = f"{given} {family}"
    for part in _NAME_SEPARATOR.split(byline):
        parts = part.split()
        if part.lower().strip(".") in _STOP_WORDS and not names:
            continue
        if names and any(word.lower() in words.JOBS for word in parts) and not has_given_name(part):
            break  # what follows a job is an employer or a place
        end = next((index for index in range(len(parts)) if _ends_name(parts, index)), None)
        if name := _name(parts[:end], any_case=any_case and not names):
            names.append(name)
        elif len(parts) > 1:
            break
        if end is not None:
            break
    return best_names(names)


def best_names(names: list[str]) -> list[str]:
    """Drop repeated names. If one is a full name, also drop the rest, which are then places or agencies."""
    if len(names) < 2:
        return names
    unique: dict[str, str] = {}
    for name in names:
        unique.setdefault(name.casefold(), name)
    return [name for name in unique.values() if is_person(name)] or list(unique.values())


def is_person(name: str) -> bool:
    """Return whether a name is a person's full name, rather than a nickname, a desk or an agency."""
    lower = name.lower()
    if lower in words.AGENCIES or lower in words.PLACES:
        return False
    parts = lower.rstrip(".").replace("-", " ").split()
    if not words.ORGANISATIONS.isdisjoint(parts):
        return len(parts) == 2 and parts[0] in GIVEN_NAMES  # Press and Post are family names too
    return " " in name or lower == name.upper()  # scripts without case need no spaces


def mentions_given_name(text: str) -> bool:
    return not GIVEN_NAMES.isdisjoint(text.lower().replace("-", " ").split())


def has_given_name(name: str) -> bool:
    """Return whether a name begins with a known given name, and so is a person's even without a label or markup."""
    parts = name.lower().split()
    return 2 <= len(parts) <= 4 and parts[0].partition("-")[0] in GIVEN_NAMES and is_person(name)


def _names_only(byline: str) -> str:
    if byline.replace(" ", "").isalpha() and after_label(byline) is None:  # the steps below need a digit or a symbol
        return " ".join(byline.split())
    if with_email := _AFTER_EMAIL.fullmatch(byline):
        byline = with_email[1]
    if (labelled := after_label(byline)) is not None:
        byline = labelled
    if mention := next(find_days(byline), None):
        byline = byline[: mention.start].strip() or byline[mention.end :]
    byline = " ".join(_NOISE.sub(" ", byline).split()).lstrip("-–—|·•,/: ")
    byline = _BULLET.sub(lambda bullet: ", " if has_given_name(bullet[1]) else bullet[0], byline)
    return _END.split(byline, maxsplit=1)[0].strip()


def _ends_name(parts: list[str], index: int) -> bool:
    word = parts[index]
    if index == 1 and len(parts) > 3 and word in words.PARTICLES and parts[2] in words.PARTICLES:
        return False  # Jan op de Beek
    # "On", "In" and "Im" are names too.
    return word.lower() in words.AFTER_NAME and (index > 1 or word.islower() or len(word) > 2)


def _name(parts: list[str], *, any_case: bool) -> str | None:
    while parts and (_is_prefix(parts[0]) or (len(parts) > 2 and parts[0].lower() in words.JOBS)):
        parts = parts[1:]
    while parts and (parts[-1] in words.PARTICLES or (len(parts) > 2 and parts[-1].lower() in _SUFFIXES)):
        parts = parts[:-1]
    name = " ".join(parts).strip(_STRIPPED_CHARS)
    if name.endswith(".") and len(parts[-1]) > 4:
        name = name.rstrip(".")  # the end of a sentence, not of an initial
    if not name or name.lower().rstrip(".") in _STOP_WORDS or len(parts) > _MAX_WORDS or len(name) > 60:
        return None
    if len(parts) == 1:
        is_caseless = name[0].isalpha() and name.lower() == name.upper() and _WORD_OF_NAME.fullmatch(name)
        return name if is_caseless or (_NICKNAME.fullmatch(name) and not _DOMAIN.search(name)) else None
    if parts[0].lower() in words.JOBS or not all(map(_WORD_OF_NAME.fullmatch, parts)):
        return None
    is_capitalised = all(word in words.PARTICLES or not word.islower() for word in parts)
    return name if is_capitalised or (any_case and len(parts) <= 3) else None


def _is_prefix(word: str) -> bool:
    """Return whether a word is a degree, or the "By" that a template puts before a name that already has one."""
    is_degree = word.lower().rstrip(".") in words.DEGREES and (word.endswith(".") or word in ("Dr", "Prof"))
    return is_degree or word.lower() == "by"
