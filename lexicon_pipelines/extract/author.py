"""Finds who wrote a page: people, or else the desk or agency that it credits."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice, pairwise

from selectolax.lexbor import LexborNode

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.bylines import (
    after_label,
    best_names,
    has_given_name,
    is_person,
    mentions_given_name,
    read_names,
    reporters,
)
from lexicon_pipelines.extract.dates import find_days
from lexicon_pipelines.extract.document import Document, Found
from lexicon_pipelines.extract.excerpt import Excerpt, Line, ancestors, hints, lines_within
from lexicon_pipelines.extract.linked_data import Entity, LinkedData
from lexicon_pipelines.extract.text import plain, positions_of, tidy
from lexicon_pipelines.extract.title import Story
from lexicon_pipelines.extract.visible_text import is_for_screen_readers
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words import bylines as words

Names = list[str]
Credit = Found[Names]

_SCHOLARLY_TAGS = ("citation:author", "dc:creator", "dcterms:creator")  # these often put the family name first
_ARTICLE_TAGS = (
    *("article:author", "og:article:author", "schema:author"),
    *("byl", "parsely-author", "sailthru:author", "cxenseparse:author"),
)
_GENERAL_TAGS = ("author", "itemprop:author")
# Publishing systems have many names of their own, such as article-author-name.
_OTHER_TAG = lazy_pattern(r"(?!.*(?:image|photo|book|video))(?:.*[:-])?(?:authors?(?:[-:]?name)?|autor|byline)")
_MAX_ENTITIES = 3

_MARKED = "[class*=author i], [class*=byline], [itemprop~=author], [rel~=author], [property$=creator]"
_AUTHOR_HINT = lazy_pattern(
    r"author(?!i[tsz])|auteur|autor(?!e[fpl]|o|u|iz)|byline|writer|creator|journalist|reporter|firma\b|signature"
    r"|szerzo|yazar|penulis|forfatt"
)
_OTHER_HINT = lazy_pattern(r"date|time|categor|\btags?\b|role|job|position|descr|\bfollow|social|share|comment|photo")
_AUTHOR_LINK = lazy_pattern(rf"/(?:{any_of(words.AUTHOR_PATHS)})/[^/]")
_JOINERS = words.AND | {",", "&", "/", ", and", ";", "、"}
_TRAILING_JOINERS = (",", "&", " and")
_SIGNATURES = words.AUTHOR | words.WRITTEN_BY
_LABELLED = lazy_pattern(r"\0[\s(\[（【]*+(?P<label>[^\0:：]{1,24}+)[:：](?=\s*+\0?(?P<rest>[^\0]{1,160}+)(?:\0|\Z))")
_WIRE_SIGNATURE = lazy_pattern(r"\((?:Reporting|Written|Writing) by ([^\0;)]{1,160})")
# In brackets, or as Russian datelines have it: between slashes, or after a dash.
_AGENCY = lazy_pattern(
    rf"[(（【/—](?:(?<=—) |(?<=[(（【])|(?<= /))((?i:{any_of(words.AGENCIES)})(?:[/,] ?[\w-]{{1,10}}){{0,3}})[)）】/.]"
)

_CLOSE_DISTANCE, _MAX_DISTANCE = 6, 15  # in lines from the headline
_MAX_BYLINE_CHARS = 160
_MAX_NAME_CHARS = 80
_MAX_CANDIDATES = 20


def find_author(story: Story) -> Found[str] | None:
    """Return the first credit with people's full names, or else a nickname, a desk, an agency or the publisher."""
    site, data = story.document.site_names, story.document.linked_data
    companies = {name for entity in _entities(data) for name in _companies(data, entity)}
    fallback = publisher = None
    for credit in _credits(story):
        is_byline = credit.source == "byline"
        if names := [name for name in credit.value if is_byline or name not in site]:
            if people := [name for name in names if is_person(name) and name not in companies]:
                return _joined(people, credit.source)
            fallback = fallback or _joined(names, credit.source)
            if is_byline:  # readers are shown no fuller name, so any other on the page is someone else's
                break
        elif credit.value and credit.source == "json-ld":  # a site may be an agency, or be named after its writer
            publisher = publisher or _joined(credit.value, credit.source)
    agencies = (_joined(names, "agency credit") for names in _agency_credits(story.whole)) if not fallback else iter(())
    return fallback or next(agencies, publisher)


def _entities(data: LinkedData) -> list[Entity]:
    return (data.articles + data.pages)[:_MAX_ENTITIES]


def _companies(data: LinkedData, entity: Entity) -> list[str]:
    """Return the authors that are organisations. Some templates mark every author as one, so check the name too."""
    return [name for name in data.organisations(entity, "author") if not has_given_name(name)]


def _credits(story: Story) -> Iterator[Credit]:
    """Yield credits in order of trust. `<meta name=author>` is late, as it often names a site's owner or designer."""
    document, data = story.document, story.document.linked_data
    for entity in _entities(data):
        yield Found(_names(data.texts(entity, "author") or data.texts(entity, "creator"), any_case=True), "json-ld")
    yield from _meta_credits(document, _SCHOLARLY_TAGS + _ARTICLE_TAGS)
    yield from (Found(names, "byline") for names in _bylines(story.top))
    yield from _meta_credits(document, _GENERAL_TAGS)
    other_tags = [
        name for name in document.meta_names if ("aut" in name or "byl" in name) and _OTHER_TAG.fullmatch(name)
    ]
    yield from _meta_credits(document, (name for name in other_tags[:10] if name not in _GENERAL_TAGS + _ARTICLE_TAGS))
    for label, value in zip(document.meta("twitter:label1"), document.meta("twitter:data1"), strict=False):
        if after_label(label.value) == "":
            yield Found(read_names(value.value), value.source)
    yield from (Found(names, "author markup") for names in _marked_credits(story.whole))
    yield from (Found(names, "signature") for names in _signatures(story.whole))
    yield from (Found(names, "byline") for names in _names_beside_date(story.top))


def _names(bylines: Iterable[str], *, any_case: bool = False) -> list[str]:
    return best_names([name for byline in bylines for name in read_names(byline, any_case=any_case)])


def _meta_credits(document: Document, tags: Iterable[str]) -> Iterator[Credit]:
    for tag in filter(document.meta_names.__contains__, tags):
        if found := list(document.meta(tag)):
            values = [_given_name_first(each.value, is_scholarly=tag in _SCHOLARLY_TAGS) for each in found]
            # After the site's own name comes its address or its motto.
            if not any(value.partition(",")[0] in document.site_names for value in values if "," in value):
                yield Found(_names(values), found[0].source)


def _given_name_first(name: str, *, is_scholarly: bool) -> str:
    family, _, given = name.partition(", ")
    if not given or "," in given or ";" in name or family.lower() in words.AGENCIES:
        return name
    single_words = (" " not in family, " " not in given)
    is_inverted = any(single_words) if is_scholarly else all(single_words) and name.istitle()
    return f"{given} {family}" if is_inverted else name


def _bylines(top: Excerpt) -> Iterator[Names]:
    for distance, line in top.lines(_MAX_DISTANCE):
        if (names := _byline(line, is_close=distance < _CLOSE_DISTANCE)) and not top.is_boilerplate(line.element):
            yield names


def _marked_credits(story: Excerpt) -> Iterator[Names]:
    """Yield the names in the first element that is marked as an author's, such as the box under an article."""
    for element in story.select(_MARKED)[:_MAX_CANDIDATES]:
        if story.is_boilerplate(element):
            continue
        hidden = element.css_first("meta[itemprop=name]") if "itemprop" in element.attrs else None
        stated = [read_names(plain(hidden.attrs.get("content") or ""))] if hidden else []
        hint_text = hints(element)
        is_author_box = _has_author_hint(hint_text) and not _OTHER_HINT.search(hint_text)
        shown = (
            _byline(line, is_close=False) or (_known_people(line.text) if is_author_box else [])
            for line in lines_within(element, limit=4)
        )
        if names := next(filter(None, chain(stated, shown)), None):
            yield names
            return


def _signatures(story: Excerpt) -> Iterator[Names]:
    """Yield the names on lines such as "Text: Mira Quill", which often end an article."""
    yield from _labelled(story, _SIGNATURES)
    if (wire := _WIRE_SIGNATURE.search(story.text)) and not story.is_boilerplate_text(wire[0]):
        yield read_names(tidy(wire[1]))


def _names_beside_date(top: Excerpt) -> Iterator[Names]:
    """Yield bylines without a label or markup, which are recognised by a given name next to a date."""
    for _, line in top.lines(_CLOSE_DISTANCE):
        if len(line.text) < _MAX_NAME_CHARS and (names := _known_people(line.text)):
            beside = filter(None, (line.neighbour(forwards=True), line.neighbour(forwards=False)))
            is_dated = any(len(each.text) < _MAX_NAME_CHARS and any(find_days(each.text)) for each in (line, *beside))
            if is_dated and not top.is_boilerplate(line.element):
                yield names


def _agency_credits(story: Excerpt) -> Iterator[Names]:
    """Yield agencies in brackets in the dateline or at the end of a paragraph, and those named as the source."""
    text = story.text
    agencies = (_AGENCY.match(text, position) for position in positions_of("(（【/—", text))
    for agency in islice(filter(None, agencies), _MAX_CANDIDATES):
        is_dateline = "\0" in text[max(0, agency.start() - 40) : agency.start()]
        is_last = text[agency.end() : agency.end() + 20].lstrip()[:1] in ("", "\0")
        if (is_dateline or is_last) and not story.is_boilerplate_text(agency[0]):
            yield read_names(agency[1]) or [agency[1]]
    yield from (names for names in _labelled(story, words.SOURCE) if names[0].lower() in words.AGENCIES)


def _byline(line: Line, *, is_close: bool) -> Names:
    """Return the names on a line whose words or markup show it to be a byline."""
    if len(line.text) > _MAX_BYLINE_CHARS:
        return reporters(line.text[:_MAX_NAME_CHARS])
    rest = after_label(line.text)
    if rest == "":
        following = next(filter(_is_on_screen, islice(line.walk(), 1, 4)), None)
        if following and line.text.lower() in words.ALSO_NOT_AUTHOR and not _is_marked(following):
            return _known_people(following.text)
        return read_names(_continued(following.text, following), any_case=is_close) if following else []
    if rest is not None:
        names = read_names(_continued(rest, line))
        # In running text, "by" and "von" come before all sorts of single words.
        return names if names and (is_close or is_person(names[0])) else []
    if 1 < len(line.text) < _MAX_NAME_CHARS and _is_marked(line) and _is_on_screen(line):
        return read_names(_continued(line.text, line))
    return reporters(line.text)


def _is_on_screen(line: Line) -> bool:
    """Text for screen readers may label a name, but is seldom one: "Profile", "Opens in a new tab"."""
    return not is_for_screen_readers(line.element.attributes)


def _known_people(text: str) -> Names:
    names = read_names(text) if mentions_given_name(text) and not text.endswith(":") else []
    return names if names and has_given_name(names[0]) else []


def _is_marked(line: Line) -> bool:
    node: LexborNode | None = line.element
    for depth in range(3):
        if node is None or (tag := node.tag) == "body":
            break
        if tag == "a" and depth < 2 and _links_to_author(node):
            return True
        if (hint_text := hints(node)) and _has_author_hint(hint_text):
            return line.element.tag not in ("time", "button") and not _OTHER_HINT.search(hints(line.element))
        node = node.parent
    return False


@lru_cache(maxsize=4096)  # the pages of a site repeat their classes
def _has_author_hint(hint_text: str) -> bool:
    return _AUTHOR_HINT.search(hint_text) is not None


def _links_to_author(element: LexborNode) -> bool:
    return element.tag == "a" and _AUTHOR_LINK.search((element.attrs.get("href") or "")[:500]) is not None


def _continued(text: str, line: Line) -> str:
    """Join a line's text with the lines that continue it, as when each of several names is a link."""
    is_joined = text.endswith(_TRAILING_JOINERS)
    for following in islice(line.walk(), 1, 2 * _MAX_CANDIDATES):
        if following.text.lower() in _JOINERS:
            is_joined = True
        elif not _is_on_screen(following):
            continue
        elif not is_joined and _is_family_name(text, line, following):
            text = f"{text} {following.text}"
        elif is_joined or _are_list_items(line, following):
            text, is_joined = (
                f"{text.removesuffix(' and')}, {following.text}",
                following.text.endswith(_TRAILING_JOINERS),
            )
        else:
            break
    return text


def _is_family_name(text: str, line: Line, other: Line) -> bool:
    """Return whether a template has put the two halves of a name in separate elements."""
    one, another = line.element, other.element
    if " " in text or " " in other.text or not other.text.istitle() or not mentions_given_name(text):
        return False
    return one.tag == another.tag != "a" and _parent_id(one) == _parent_id(another)


def _parent_id(element: LexborNode) -> int | None:
    return element.parent.mem_id if element.parent else None


def _are_list_items(line: Line, other: Line) -> bool:
    """Return whether two lines are items of one list of authors."""
    one, another = line.element, other.element
    if one.tag != another.tag or one.mem_id == another.mem_id or hints(one) != hints(another):
        return False
    is_profile = _has_author_hint(hints(another)) or any(map(_links_to_author, ancestors(another, limit=2)))
    return is_profile and is_person(other.text)


def _labelled(story: Excerpt, labels: frozenset[str]) -> Iterator[Names]:
    text = story.text
    runs = [text.rfind("\0", before, colon) for before, colon in pairwise([0, *positions_of(":：", text)])]
    labelled = filter(None, [_LABELLED.match(text, run) for run in runs if run >= 0])
    matches = (match for match in labelled if match["label"].strip().lower() in labels)
    for match in islice(matches, _MAX_CANDIDATES):
        if (names := read_names(tidy(match["rest"]).rstrip(")]）】"))) and not story.is_boilerplate_text(match["rest"]):
            yield names


def _joined(names: list[str], source: str) -> Found[str]:
    return Found("; ".join(names), source)
