"""Reads a PDF: its metadata, and its text as HTML, which is then rendered as any page's content is."""

import datetime as dt
import os
import re
import signal
import subprocess
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.message import Message
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson

from lexicon_pipelines.base import limits
from lexicon_pipelines.base.errors import ErrorKind, LexiconError, PdfError
from lexicon_pipelines.extract.dates import Moment, read_moment
from lexicon_pipelines.extract.declared import to_tags
from lexicon_pipelines.extract.document import Found
from lexicon_pipelines.extract.metadata import Metadata
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.pdf_layout import Block, Bookmark, Line, find_title, to_blocks
from lexicon_pipelines.extract.published import is_plausible
from lexicon_pipelines.extract.text import tidy

# -P keeps this folder off the import path.
_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("pdf_process.py")))
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGTRAP, signal.SIGFPE)
_INFO = "pdf info"

_REPLACED: dict[int, str | None] = {
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)},  # ligatures, such as "fi"
    **dict.fromkeys((0xF0A7, 0xF0B7), "•"),  # Word's bullets, in the fonts Wingdings and Symbol
    **dict.fromkeys((0xFFFE, 0xFFFF)),
}
_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?(?:([+-]\d\d)'?(\d\d)?)?)?")
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8})*", re.IGNORECASE)
# What programs write when nobody has typed a title or a name.
_NO_TITLE = re.compile(
    r"\W*|Microsoft (Office )?(Word|PowerPoint|Excel) - .*|([a-z]:\\|\\\\|(https?|file)://|about:).*"
    r"|.*\.(docx?|dot|rtf|od[tpsg]|pptx?|xlsx?|pdf|dvi|tex|e?ps|ai|indd|qx[dp]|cdr|pmd|fm|pub|txt|html?|tiff?|jpe?g|png)"
    r"|\(?(untitled( document)?|no title|title|unknown|unspecified|anonymous|none|null|do[ck]ument|slide|layout|book"
    r"|(powerpoint )?presentation|print|unbenannt|sans titre|sin título|無題)[-_ ]?\d*\)?",
    re.IGNORECASE,
)
_NO_NAME = re.compile(
    r"\W*|\(?(admin|administrator|user|windows user|microsoft office user|owner|author|unknown|unspecified|anonymous"
    r"|none|null)\)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Pdf:
    info: Mapping[str, str]  # its information dictionary, and `Lang`
    pages: list[list[Line]]
    outline: list[Bookmark]


def read_whole(page: Page) -> Pdf:
    return _read(page.body, limits.MAX_PDF_CHARS)


def read_start(page: Page) -> Pdf:
    """Read only up to the first page with text, which is enough for the metadata."""
    return _read(page.body, 0)


def pages_as_html(pdf: Pdf) -> Iterator[tuple[int, str]]:
    """Yield the number and the markup of each page that has text."""
    room = limits.MAX_PDF_CHARS
    for number, blocks in enumerate(to_blocks(pdf.pages, pdf.outline), 1):
        kept = []
        for block in blocks:
            if room > 0:
                kept.append(Block(block.tag, block.text.replace("\xad", "")[:room]))
                room -= len(block.text) + 1
        if kept:
            yield number, "".join(_markup(kept))


def find_pdf_metadata(page: Page, pdf: Pdf) -> Metadata:
    info = pdf.info
    created, modified = _moment(info["CreationDate"]), _moment(info["ModDate"])
    declared: dict[str, Any] = {
        "author": None if _NO_NAME.fullmatch(info["Author"]) else info["Author"],
        "description": None if _NO_NAME.fullmatch(info["Subject"]) else info["Subject"],
        "language": info["Lang"] if _LANGUAGE.fullmatch(info["Lang"]) else None,
        "tags": to_tags([info["Keywords"]]),
        "date": created and created.day,
        "published_at": created and created.instant,
        "modified_at": modified and (modified.instant or dt.datetime.combine(modified.day, dt.time(), dt.UTC)),
    }
    values = {name: value for name, value in declared.items() if value}
    sources = dict.fromkeys(values, _INFO)
    if title := _title(page, pdf):
        values["title"], sources["title"] = title
    return Metadata(**values, sources=sources)


def _read(body: bytes, max_chars: int) -> Pdf:
    if b"%PDF-" not in body[:1024]:
        raise PdfError(f"the PDF is broken: {'it has no PDF header' if body else 'it is empty'}")
    arguments = (limits.MAX_PDF_SECONDS, limits.MAX_PDF_MEMORY_BYTES, limits.MAX_PDF_PAGES, max_chars)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    process = subprocess.run(
        [*_COMMAND, *map(str, arguments)], input=body, capture_output=True, env=environment, check=False
    )
    if -process.returncode in _CRASHES:
        raise PdfError("the PDF is broken: it crashes PDFium")
    if process.returncode:  # no fault of the file, so it is worth another try
        last_words = tidy(process.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        raise LexiconError(f"the process that reads the PDF failed: {last_words or f'status {process.returncode}'}")
    result = orjson.loads(process.stdout)
    if "failure" in result:
        raise _error_for(result["failure"], result.get("number", 0))
    pages = [list(filter(None, map(_line, lines))) for lines in result["pages"]]
    if not any(pages):
        raise PdfError("the PDF has no text; it may be a scan, which needs OCR", ErrorKind.PDF_NO_TEXT)
    outline = [Bookmark(_clean(title), level, page) for title, level, page in result["outline"]]
    return Pdf({key: _clean(value) for key, value in result["info"].items()}, pages, outline)


def _error_for(failure: str, number: int) -> PdfError:
    megabytes = limits.MAX_PDF_MEMORY_BYTES // limits.MEGABYTE
    kind, cause = {
        "encrypted": (ErrorKind.PDF_ENCRYPTED, "is encrypted, and needs a password or a certificate"),
        "broken": (ErrorKind.PDF_BROKEN, "is broken: it cannot be opened"),
        "cut": (ErrorKind.PDF_BROKEN, "is broken: its end is missing"),
        "page": (ErrorKind.PDF_BROKEN, f"is broken: page {number:,} cannot be read"),
        "pages": (ErrorKind.PDF_LIMIT, f"has {number:,} pages, more than the limit of {limits.MAX_PDF_PAGES:,}"),
        "time": (ErrorKind.PDF_LIMIT, f"takes longer to read than the limit of {limits.MAX_PDF_SECONDS} s"),
        "memory": (ErrorKind.PDF_LIMIT, f"takes more memory to read than the limit of {megabytes} MB"),
    }[failure]
    return PdfError(f"the PDF {cause}", kind)


def _line(fields: list[Any]) -> Line | None:
    line = Line(*fields)
    if not (text := _clean(line.text)):
        return None
    return line._replace(text=text + "\xad" * line.text.endswith("\xad"), size=max(line.size, 0.1))


def _clean(text: str) -> str:
    return tidy(text) if text.isascii() else unicodedata.normalize("NFC", tidy(text.translate(_REPLACED)))


def _markup(blocks: list[Block]) -> Iterator[str]:
    for tag, group in groupby(blocks, lambda block: block.tag):
        elements = "".join(f"<{tag}>{escape(block.text)}</{tag}>" for block in group)
        yield f"<ul>{elements}</ul>" if tag == "li" else elements


def _title(page: Page, pdf: Pdf) -> Found[str] | None:
    if not _NO_TITLE.fullmatch(pdf.info["Title"]):
        return Found(pdf.info["Title"], _INFO)
    if title := find_title(next(filter(None, pdf.pages))):
        return Found(tidy(title), "first page")
    headers = Message()
    headers["content-disposition"] = page.headers.get("content-disposition", "")
    name = headers.get_filename() or unquote(urlsplit(page.url).path.rpartition("/")[2])
    title = _clean(re.sub(r"(?i)\.pdf$", "", name).replace("_", " "))
    return Found(title, "file name") if title else None


def _moment(value: str) -> Moment | None:
    """Read a date such as D:20240305100000+01'00'. Some programs write another form."""
    if match := _DATE.match(value):
        year, month, day, hour, minute, second, zone_hours, zone_minutes = match.groups()
        zone = f"{zone_hours}:{zone_minutes or '00'}" if zone_hours else "Z"
        value = f"{year}-{month}-{day}" + (f"T{hour}:{minute}:{second or '00'}{zone}" if hour else "")
    moment = read_moment(value)
    return moment if moment and is_plausible(moment.day) else None
