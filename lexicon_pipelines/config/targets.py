"""Parses targets. A target is a domain, a section of a site, or one sitemap."""

import re
from dataclasses import dataclass
from functools import cache

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError, UrlError

_HOST = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_-]{1,63})*\.?|\[[0-9a-f:]+\]")
_KEY = re.compile(r"([^/:?#]+?)(?:_(\d{1,5}))?")
_IPV6_IN_A_KEY = re.compile(r"[0-9a-f]{4}(-[0-9a-f]{4}){7}")
_OTHER_SCHEME = {"80": "https://", "443": "http://"}  # a KEY shows a port only when it is not the scheme's default
_FILE_OF_URLS = re.compile(r"\.(xml|gz|txt|rss|atom|rdf)$", re.IGNORECASE)
_FOLDER_INDEX = re.compile(r"(?<=/)(index\.(html?|php)|robots\.txt)$")
_MAX_KEY_LENGTH = 240  # with "domain=" before it, a KEY must fit a file name


@dataclass(frozen=True)
class Target:
    url: str
    scheme_is_guessed: bool

    @property
    def key(self) -> str:
        return urls.site_key(self.url)

    @property
    def section(self) -> str:
        """Return the path below which pages belong to the crawl, unless the target turns out to be a sitemap."""
        return _FOLDER_INDEX.sub("", urls.split(self.url).path)

    @property
    def is_whole_site(self) -> bool:
        return self.section == "/" and "?" not in self.url

    @property
    def is_named_like_a_sitemap(self) -> bool:
        return bool(_FILE_OF_URLS.search(self.section))

    @property
    def home(self) -> str:
        """Return the target for the whole of this one's site."""
        return str(Target(f"{urls.split(self.url).origin}/", self.scheme_is_guessed))

    def at(self, origin: str) -> str:
        """Return the URL on the origin at which the site responds, if the scheme was only guessed."""
        return origin + self.url.removeprefix(urls.split(self.url).origin) if self.scheme_is_guessed else self.url

    def __str__(self) -> str:
        return self.url.removeprefix("https://") if self.scheme_is_guessed else self.url


def parse_target(text: str) -> Target:
    """Read a domain, a KEY, a site URL or a sitemap URL."""
    return _parse(text, "a target", "give a domain such as example.com, a site's URL or a sitemap's URL")


def parse_page(text: str) -> Target:
    """Read a page's URL, which may lack its scheme."""
    return _parse(text, "a URL", "write it in full, such as https://example.com/page")


def _parse(text: str, kind: str, advice: str) -> Target:
    written = _key_as_address(text.strip())
    has_scheme = re.match(r"[a-z][a-z0-9+.-]*://", written, re.IGNORECASE) is not None
    on_http_port = re.match(r"[^/?#]*:80([/?#]|$)", written) is not None
    with_scheme = written if has_scheme else f"{'http' if on_http_port else 'https'}://{written}"
    if re.search(r"[\t\r\n]", written):  # a URL parser would drop them, and join two targets into one
        raise ConfigError(f"not {kind}: {written[:100]!r} holds a tab or a line break; {advice}")
    try:
        url = urls.normalise(with_scheme)
    except UrlError as error:
        raise ConfigError(f"not {kind}: {str(error).replace(with_scheme, written)}; {advice}") from None
    host = urls.split(url).host
    is_mistyped_url = not has_scheme and (host in ("http", "https") or written.startswith("/"))
    if is_mistyped_url or not _HOST.fullmatch(host) or len(host) > _MAX_KEY_LENGTH:
        raise ConfigError(f"not {kind}: {written[:100]!r} has no valid host name; {advice}")
    return Target(url, scheme_is_guessed=not has_scheme and not on_http_port)


def _key_as_address(text: str) -> str:
    if not (key := _KEY.fullmatch(text)):
        return text
    host, port = key.groups()
    if _IPV6_IN_A_KEY.fullmatch(host):
        host = f"[{host.replace('-', ':')}]"
    return f"{_OTHER_SCHEME.get(port, '')}{host}:{port}" if port else host


@cache
def is_key(name: str) -> bool:
    try:
        return parse_target(name).key == name
    except ConfigError:
        return False
