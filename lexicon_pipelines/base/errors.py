"""Defines every error that Lexicon expects. A message says what failed, where, and what to do next."""

from enum import StrEnum


class ErrorKind(StrEnum):
    """Lists the values of a page's `error_kind`, other than the faults of a request (`Fault`)."""

    HTTP = "http"
    SOFT_404 = "soft_404"
    BOT_WALL = "bot_wall"
    LOGIN = "login"
    ROBOTS = "robots"
    OTHER_HOST = "other_host"
    PRIVATE_ADDRESS = "private_address"
    RATE_LIMIT = "rate_limit"
    EXTRACTION = "extraction"
    WORKER_LOST = "worker_lost"
    PDF_NO_TEXT = "pdf_no_text"
    PDF_ENCRYPTED = "pdf_encrypted"
    PDF_BROKEN = "pdf_broken"
    PDF_LIMIT = "pdf_limit"
    MALFORMED = "malformed"  # only of a sitemap


class LexiconError(Exception):
    """An expected failure occurred. Users see it without a traceback."""

    retryable = True  # whether a later attempt, with nothing changed, could succeed


class ConfigError(LexiconError):
    """An argument, setting or input file is wrong. This is found before any request."""

    retryable = False


class UrlError(LexiconError):
    """A string is not the URL of a web page."""


class SitemapError(LexiconError):
    """A sitemap could not be read to its end."""


class NotASitemapError(SitemapError):
    """A file, such as an error page, is not a sitemap or a feed at all."""


class PdfError(LexiconError):
    """A PDF cannot be read, for a reason that lies in the file."""

    retryable = False

    def __init__(self, message: str, kind: ErrorKind = ErrorKind.PDF_BROKEN) -> None:
        super().__init__(message)
        self.kind = kind


class SiteError(LexiconError):
    """A site cannot be crawled, or is abandoned for this run."""

    def __init__(self, message: str, *, retryable: bool = True) -> None:
        super().__init__(message)
        self.retryable = retryable


class WaitTooLongError(SiteError):
    """A site's response for `url` asks for a longer wait than the crawl allows."""

    def __init__(self, message: str, url: str = "", seconds: float = 0) -> None:
        super().__init__(message)
        self.url = url
        self.seconds = seconds


class StoreError(LexiconError):
    """The database cannot be opened, read or written."""


class OutputError(LexiconError):
    """The output cannot be read or written."""


class NotFoundError(LexiconError):
    """A job, website or token does not exist."""


class ConflictError(LexiconError):
    """The current state forbids a request, such as cancelling a job that has ended."""


class WebhookError(LexiconError):
    """The webhook did not answer with 2xx. It may have received the message all the same."""

    def __init__(self, cause: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.retry_after = retry_after  # seconds, with a 429
