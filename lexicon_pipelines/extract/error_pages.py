"""Recognises what a site sends with status 200 in place of a page: a bot wall, an error, an outage or a login."""

import re
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from lexicon_pipelines.base.errors import ErrorKind
from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.notices import Notice, Phrases, words_of
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.text import letters, unaccented
from lexicon_pipelines.extract.walls import wall_in_page
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words import error_pages as words

_MAX_NOTICE_LENGTH = 700  # of the text. An article about 404s has more to say.
_MAX_UNTITLED_LENGTH = 300  # when neither the title nor a headline says that the page is missing
_MAX_LOGIN_LENGTH = 1200
_MAX_BARE_PAGE_BYTES = 4096
_MAX_SITE_NAME_CHARS = 30
_MAX_SERVER_NAME_CHARS = 24  # as in "nginx/1.24.0 (Ubuntu)"
_MAX_PRICE_LINE_CHARS = 24
_MAX_CARD_LENGTH = 300
_MIN_CARDS = 3
_MIN_TELLING_NAME_CHARS = 4  # a shorter one is part of other names by chance

_NOT_FOUND = Phrases(words.NOT_FOUND)
_LOGIN = Phrases(words.LOGIN)
_OUTAGES = Phrases(words.OUTAGES)
_OUTAGE_NOTICES = Phrases(words.OUTAGE_NOTICES)
_OUTAGE_HEADINGS = Phrases({*words.OUTAGES, *words.OUTAGE_TOPICS, *words.OUTAGE_NOTICES})
_COME_BACK = Phrases(words.COME_BACK)
_POSTS = Phrases(words.POSTS)
_PAGE_NOUNS = frozenset(words_of(" ".join(words.PAGE_NOUNS)))
_PRODUCT_NOUNS = frozenset(words_of(" ".join(words.PRODUCT_NOUNS)))
_APOLOGIES = frozenset(words_of(" ".join(words.APOLOGIES)))
_FILLERS = _APOLOGIES | frozenset(words_of(" ".join(words.FILLERS)))
_UNSPACED_FILLER = lazy_pattern(any_of(words_of(" ".join(words.UNSPACED_FILLERS))))
_OUTAGE_FILLERS = _FILLERS | frozenset(words_of(" ".join(words.OUTAGE_FILLERS)))
_UNSPACED_OUTAGE_FILLER = lazy_pattern(any_of(word for word in _OUTAGE_FILLERS if not word.isascii()))
_STATUSES = frozenset({"404", "410"})
_SERVER_STATUSES = frozenset({"500", "502", "503", "504"})
_AVAILABLE = ("available", "verfugbar", "disponib")
_LOCALE_CODES = words.LANGUAGE_CODES | words.COUNTRY_CODES

_CLAUSE_END = lazy_pattern(r"[|:·•»!！。｜]|\s[-–—/]\s|\.\s")
_SENTENCE_END = lazy_pattern(r"[!！。]|\.\s")
_TITLE_PART_END = lazy_pattern(rf"[|·•»｜]|\s[-–—/]\s|{_SENTENCE_END.pattern}")
_SUBJECT = lazy_pattern(r"^(?:\S+ ){1,3}is ")
_EXTENSION = lazy_pattern(r"\.(?:s?html?|php|aspx?|jsp|cfm|do|action)$", re.IGNORECASE)
_LOCALE = lazy_pattern(r"([a-z]{2})(?:[-_](?:han[st]|latn|cyrl))?(?:[-_](?:([a-z]{2})|\d{3}|intl?))?")
_SERVER_STATUS = lazy_pattern(r"(?:^|&)(?:\w{0,10}(?:code|status)|error|e)=50\d(?:&|$)", re.IGNORECASE)
_COMMAND_ERROR = lazy_pattern(r"(?<![^\s:])([^\s:]++): not found")
_PRICE = lazy_pattern(r"[$€£¥₹₽₺₩] ?\d|\d ?(?:[$€£₽₺円元원]|(?:kr|zł|Kč|EUR|USD|GBP|CHF)\b)|\b(?:EUR|USD|GBP|CHF) ?\d")
_FIRST_PAGE = lazy_pattern(r"/page/1/?$")
_NAMES_NO_PAGE = lazy_pattern(
    r"(?:utm_\w*|ref\w*|from|source|src|lang\w*|locale|hl|redirect\w*|error|404|not_?found)?(?:=|$)"
)
_LOGIN_HOST = lazy_pattern(r"(?:login|signin|sso|auth|accounts|idp)\.")
_RETURN_PARAMETER = lazy_pattern(
    r"(?:^|&)(?:next|return|redirect(?!ed)|continue|destination|back|goto|came_from|service|saml)\w*=",
    re.IGNORECASE,
)
_SIGN_ON_REQUEST = lazy_pattern(r"(?:^|&)(?:client_id|SAMLRequest)=")
_PASSWORD_FIELD = lazy_pattern(rb"""type\s*=\s*["']?password""", re.IGNORECASE)


class ErrorPage(NamedTuple):
    """Says why a response is not the page that was asked for."""

    kind: ErrorKind
    cause: str
    is_provisional: bool = False  # the body may show that it is an outage


def find_error_page(page: Page, requested_url: str) -> ErrorPage | None:
    """Judge the body of a 2xx response. Only a page with a suspicious heading, or very little markup, is parsed."""
    notice = Notice(page.utf8, page.markup)
    if wall := wall_in_page(200, notice):
        return ErrorPage(ErrorKind.BOT_WALL, wall)
    if page.url != requested_url:
        requested, final = _Address.of(requested_url), _Address.of(page.url)
        if _is_login_page(notice, requested, final):
            return _login(page.url)
        if found := _error_page_at(notice, requested, final):
            return found
    if message := _not_found_message(notice):
        return ErrorPage(ErrorKind.SOFT_404, f'a soft 404: the page says "{message}"')
    if message := _outage_message(notice):
        return ErrorPage(ErrorKind.HTTP, f'a server error or maintenance: the page says "{message}"')
    return None


def find_error_redirect(requested_url: str, final_url: str) -> ErrorPage | None:
    """Judge a redirect by its two ends."""
    if requested_url == final_url:
        return None
    requested, final = _Address.of(requested_url), _Address.of(final_url)
    if final.is_login and not requested.may_be_login and _RETURN_PARAMETER.search(final.query):
        return _login(final_url)
    if _keeps_its_name(requested, final):
        return None
    if not requested.is_error_page:
        if final.is_outage:
            return _outage(final_url)
        if final.is_error_page:
            return _missing(final_url)._replace(is_provisional=not final.is_not_found)
    if final.is_home and not requested.may_be_home:
        # A section may have moved to a host of its own, as /blog does to blog.example.com.
        is_named = requested.names[-1] in letters(final.host)
        has_moved = final.host != requested.host and (len(requested.names) == 1 or is_named)
        if not has_moved and not final.is_login:
            return ErrorPage(ErrorKind.SOFT_404, f"a soft 404: it redirects to the home page {final_url}")
    return None


def find_login_redirect(requested_url: str, final_url: str) -> ErrorPage | None:
    """Judge a redirect whose target could not be read. Many sites keep crawlers off their login page."""
    is_login = _Address.of(final_url).may_be_login and not _Address.of(requested_url).may_be_login
    return _login(final_url) if is_login else None


def _missing(url: str) -> ErrorPage:
    return ErrorPage(ErrorKind.SOFT_404, f"a soft 404: it redirects to the error page {url}")


def _outage(url: str) -> ErrorPage:
    return ErrorPage(ErrorKind.HTTP, f"a server error or maintenance: it redirects to {url}")


def _login(url: str) -> ErrorPage:
    return ErrorPage(ErrorKind.LOGIN, f"it redirects to the login page {url.partition('?')[0]}")


class _Address(NamedTuple):
    url: str
    host: str  # without www.
    path: str
    query: str
    names: list[str]  # of the path's segments, without a locale at the start or a home page's name at the end
    last_name: str  # of the last segment that is not an index file

    @classmethod
    def of(cls, url: str) -> "_Address":
        parts = urlsplit(url)
        segments = [unquote(part).partition(";")[0].lower() for part in parts.path.split("/") if part]
        names = [letters(unaccented(_EXTENSION.sub("", segment))) for segment in segments]
        last_name = next((name for name in reversed(names) if name not in ("index", "default")), "")
        del names[: len(list(takewhile(_is_locale, segments)))]
        while names and names[-1] in words.HOME_NAMES:
            del names[-1]
        return cls(url, parts.netloc.removeprefix("www."), parts.path, parts.query, names, last_name)

    @property
    def is_home(self) -> bool:
        return not self.names and all(map(_NAMES_NO_PAGE.match, self.query.lower().split("&")))

    @property
    def may_be_home(self) -> bool:
        names = [name.rstrip("0123456789") or name for name in self.names]  # as in /home-2
        return bool(_FIRST_PAGE.search(self.path)) or all(
            name in words.HOME_NAMES or name in words.POSSIBLE_HOME_NAMES or (len(name) == 2 and name.isalpha())
            for name in names
        )

    @property
    def top_name(self) -> str:
        """Return the last name, unless it is in a folder where error pages are not kept."""
        *folders, name = self.names or [""]
        return name if all(each in words.ERROR_FOLDERS or each in words.ERROR_NAMES for each in folders) else ""

    @property
    def is_not_found(self) -> bool:
        return self.top_name in _STATUSES or not words.NOT_FOUND_NAMES.isdisjoint(self.names[-1:])

    @property
    def is_outage(self) -> bool:
        if self.top_name in words.POSSIBLE_OUTAGE_NAMES:
            return any(name.startswith("error") for name in self.names)
        if self.top_name in words.ERROR_NAMES:
            return _SERVER_STATUS.search(self.query) is not None
        return self.top_name in words.OUTAGE_NAMES

    @property
    def is_error_page(self) -> bool:
        is_named = self.top_name in words.ERROR_NAMES or self.is_not_found or self.is_outage
        return is_named or "aspxerrorpath=" in self.query

    @property
    def is_login(self) -> bool:
        if not words.LOGIN_NAMES.isdisjoint(self.names) or _LOGIN_HOST.match(self.host):
            return True
        return not words.POSSIBLE_LOGIN_NAMES.isdisjoint(self.names) and _SIGN_ON_REQUEST.search(self.query) is not None

    @property
    def may_be_login(self) -> bool:
        return self.is_login or not words.POSSIBLE_LOGIN_NAMES.isdisjoint(self.names)


def _is_locale(segment: str) -> bool:
    found = _LOCALE.fullmatch(segment)
    return found is not None and _LOCALE_CODES.issuperset(filter(None, found.groups()))


def _keeps_its_name(requested: _Address, final: _Address) -> bool:
    """Return whether the page has only moved, as /docs/errors.html may to /errors/."""
    if "aspxerrorpath=" in final.query or not (name := final.last_name):
        return False
    return name == requested.last_name or (len(name) >= _MIN_TELLING_NAME_CHARS and name in requested.last_name)


def _error_page_at(page: Notice, requested: _Address, final: _Address) -> ErrorPage | None:
    """Tell an outage from a missing page, where the address that a redirect has led to leaves it open."""
    is_error_page = final.is_error_page
    if not (is_error_page or final.top_name in words.POSSIBLE_OUTAGE_NAMES):
        return None
    if requested.is_error_page or _keeps_its_name(requested, final):
        return None
    is_short = page.length <= _MAX_NOTICE_LENGTH
    said = page.heading_words + (words_of(page.text) if is_short else [])
    says_outage = _OUTAGES.longest_in(said) is not None
    if not is_error_page:
        is_a_bare_file = page.length <= _MAX_UNTITLED_LENGTH and _EXTENSION.search(final.path)
        return _outage(final.url) if is_short and (says_outage or is_a_bare_file) else None
    says_missing = final.is_not_found or "404" in said or _NOT_FOUND.longest_in(page.heading_words)
    says_outage = says_outage or "maintenance" in said or not {"500", "502", "503"}.isdisjoint(page.heading_words)
    return _outage(final.url) if final.is_outage or (says_outage and not says_missing) else _missing(final.url)


def _is_login_page(page: Notice, requested: _Address, final: _Address) -> bool:
    if requested.may_be_login or (requested.names == final.names and requested.host == final.host and not final.query):
        return False
    is_titled = _LOGIN.longest_in(page.heading_words) is not None
    has_way_back = _RETURN_PARAMETER.search(final.query) is not None
    is_account = final.last_name in words.ACCOUNT_NAMES and requested.last_name not in words.ACCOUNT_NAMES
    if not (final.may_be_login or is_titled or has_way_back or is_account) or page.length > _MAX_LOGIN_LENGTH:
        return False
    if _PASSWORD_FIELD.search(page.html):
        return True
    # The form may be made by a script, or ask for the password later.
    is_login = final.is_login or (final.may_be_login and is_titled)
    return is_login and (page.length <= _MAX_UNTITLED_LENGTH or (is_titled and b"<form" in page.html))


def _outage_message(page: Notice) -> str | None:
    """Return the heading in which a page with little else on it says that the site is down."""
    if not _OUTAGE_HEADINGS.longest_in(page.heading_words) or page.length > _MAX_NOTICE_LENGTH:
        return None
    if b"</pre>" in page.html or _PRICE.search(page.text) or _POSTS.longest_in(words_of(page.text)):
        return None
    if not words.TAGS.isdisjoint(page.heading_words):
        return None
    headlines = [each for each in page.headlines if letters(each) in letters(page.text)]
    parts = [(page.title, part) for part in _TITLE_PART_END.split(page.title)]
    parts += [(each, part) for each in headlines for part in _SENTENCE_END.split(each)]
    rest = " ".join(line for line in page.lines if letters(line) not in map(letters, headlines))
    says_come_back = len(rest.encode(errors="replace")) <= _MAX_UNTITLED_LENGTH and _COME_BACK.longest_in(
        words_of(rest)
    )
    is_bare = len(rest) <= _MAX_SERVER_NAME_CHARS and len(page.html) <= _MAX_BARE_PAGE_BYTES and b"<a " not in page.html
    for heading, part in parts:
        said = " ".join(words_of(part))
        if _says_only(_OUTAGE_NOTICES, said):
            return heading
        # An article or a manual's page may have such a heading, so the rest of the page has to agree.
        if says_come_back and _says_only(_OUTAGE_HEADINGS, _SUBJECT.sub("", said)):
            return heading
        if is_bare and _says_only(_OUTAGES, said) and not _SERVER_STATUSES.isdisjoint(page.heading_words):
            return heading
    return None


def _says_only(phrases: Phrases, said: str) -> bool:
    if not (phrase := phrases.longest_in(said.split())):
        return False
    rest = (word for word in said.replace(phrase, " ").split() if word not in _OUTAGE_FILLERS)
    return not _UNSPACED_OUTAGE_FILLER.sub("", "".join(rest))


def _not_found_message(page: Notice) -> str | None:
    """Return the words in which a page with little else on it says that it is missing."""
    message = _message_in_headings(page)
    if not message and _may_say_it_lower_down(page) and page.length <= _MAX_UNTITLED_LENGTH:
        message = next(filter(_says_not_found, page.lines[:3]), None)
    return message if message and not _is_named_after_an_error(page, message) else None


def _message_in_headings(page: Notice) -> str | None:
    if not _NOT_FOUND.longest_in(page.heading_words) and _STATUSES.isdisjoint(page.heading_words):
        return None
    if _says_not_found(page.title) and page.length <= _MAX_NOTICE_LENGTH:
        return page.title
    # A headline that is not among the lines is hidden, or part of a script's template.
    shown = (each for each in page.headlines if _says_not_found(each) and letters(each) in letters(page.text))
    message = next(shown, None)
    if message is None or page.length <= _MAX_NOTICE_LENGTH:
        return message
    return message if _is_about_the_page(message) and _goes_on_with_products(page) else None


def _goes_on_with_products(page: Notice) -> bool:
    """Return whether all but the start of the text is a list of products, as a shop suggests for a deleted one."""
    prices = [found.start() for found in _PRICE.finditer(page.text)]
    if len(prices) < _MIN_CARDS or prices[0] > _MAX_NOTICE_LENGTH:
        return False
    return page.length <= _MAX_NOTICE_LENGTH + len(prices) * _MAX_CARD_LENGTH


def _is_named_after_an_error(page: Notice, message: str) -> bool:
    """Recognise a tag, a reference page, a thread or a product whose heading reads like a message."""
    said = words_of(message)
    if not _NOT_FOUND.longest_in(page.heading_words):
        names_a_thing = any("404" in words_of(each) and not _says_not_found(each) for each in page.headlines)
        if (names_a_thing and message == page.title) or not words.TAGS.isdisjoint(page.heading_words):
            return True
    if page.length <= _MAX_NOTICE_LENGTH:
        if (page.length > _MAX_UNTITLED_LENGTH or len(page.lines) > 3) and b"</pre>" in page.html:
            return True
        is_in_a_forum = "file" in said and not words.FORUMS.isdisjoint(page.heading_words)
        if is_in_a_forum or _POSTS.longest_in(words_of(page.text)):
            return True
    if not any(len(line) <= _MAX_PRICE_LINE_CHARS and _PRICE.search(line) for line in page.lines[:3]):
        return False
    # The price is the page's own, unless it is the first in a list of suggestions.
    has_a_name = any(not _says_not_found(clause) for each in page.headlines[-1:] for clause in _clauses(each))
    return _PAGE_NOUNS.isdisjoint(said) and (has_a_name or len(_PRICE.findall(page.text)) < _MIN_CARDS)


def _may_say_it_lower_down(page: Notice) -> bool:
    if not page.headlines and len(page.html) <= _MAX_BARE_PAGE_BYTES:
        return True
    if not _APOLOGIES.isdisjoint(page.heading_words):
        return True
    if not page.headlines:
        return any(map(_says_not_found, page.subheadings))
    # Under a headline, "Nothing found" is about a part of the page, such as a list of results.
    if not page.has_own_headline:
        return any(_says_not_found(each) and _is_about_the_page(each) for each in page.subheadings)
    if page.headlines == [page.title] and len(page.title) <= _MAX_SITE_NAME_CHARS:  # which may be the site's name
        messages = filter(_says_not_found, page.subheadings)
        return any(not _PAGE_NOUNS.isdisjoint(words_of(each)) for each in messages) and page.html.count(b"<h2") == 1
    return False


def _is_about_the_page(message: str) -> bool:
    """A product that is "no longer available" may only be sold out."""
    said = words_of(message)
    if "404" in said or not _PAGE_NOUNS.isdisjoint(said) or _UNSPACED_FILLER.search(message):
        return True
    return not _PRODUCT_NOUNS.isdisjoint(said) and not any(word.startswith(_AVAILABLE) for word in said)


def _clauses(text: str) -> list[str]:
    return [clause for clause in _CLAUSE_END.split(text) if clause.strip()]


def _says_not_found(text: str) -> bool:
    if (command := _COMMAND_ERROR.search(text)) and not _FILLERS.issuperset(words_of(command[1])):
        return False  # a shell's message, as in "npm: not found"
    for position, clause in enumerate(map(words_of, _CLAUSE_END.split(text))):
        if phrase := _NOT_FOUND.longest_in(clause):
            rest = " ".join(clause).replace(phrase, " ").split()
            unknown = _UNSPACED_FILLER.sub("", "".join(word for word in rest if word not in _FILLERS))
            if len(unknown) <= len(phrase) // 4:
                return True
        # A number alone may be a tag or a model, as in "Peugeot | 404".
        is_clear = (position == 0 and clause in (["404"], ["404", "page"])) or len(_APOLOGIES.intersection(clause)) > 1
        if is_clear and "404" in clause and _FILLERS.issuperset(clause):
            return True
    return False
