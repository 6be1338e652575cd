"""Reads a list of targets or of pages from plain text, or from a table as a spreadsheet saves it."""

import csv
import logging
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.limits import MAX_LIST_BYTES, MAX_LIST_CELLS, MAX_LIST_LINES, MEGABYTE
from lexicon_pipelines.base.urls import HTTP_PREFIXES
from lexicon_pipelines.base.wording import short_list
from lexicon_pipelines.config.files import read_bytes, text_of
from lexicon_pipelines.config.targets import Target, parse_page, parse_target

log = logging.getLogger(__name__)

T = TypeVar("T")

_STDIN = Path("-")
_ZIP_MAGIC = b"PK\x03\x04"
_MARKUP = re.compile(r'\s*(<[?!]|<(urlset|sitemapindex|rss|feed|html)\b|[\[{]\s*["\'{])', re.IGNORECASE)
_MAX_COLUMNS_COMPARED = 50
_MAX_TITLES = 10
_MAX_TITLE_CHARS = 300
_DELIMITERS = "\t;,|"
_NO_DELIMITER = "\x1f"  # text_of lets no control character through
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
# A row number (#1) or a formula's error (#REF!) starts no comment. Markdown's fences come along with a pasted list.
_COMMENT_LINE = re.compile(r'\s*(```|"?#(?!(\d*|N/A|[A-Z]+[!?])"?[,;\t|]))')
_DATA_LIKE_COMMENT = re.compile(r'"?#(\w[^/,;\t|]*[,;\t|].*https?://|(N/A|[A-Z]+[!?])\s*$)')  # `#1 Kettle,URL`, `#N/A`
_TRAILING_COMMENT = re.compile(r"\s#.*")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060]")
_QUOTES = "\"'‘’“”„"

_MARKS = r"\u0300-\u036f\u0900-\u109f\u1780-\u17ff\u3099\u309a"  # accents and vowel signs, which \w leaves out

# Matches only what must be an address, unlike a word, a number, a date or an e-mail address.
_ADDRESS = re.compile(
    rf"""[a-z]+://[^\s/?,;|"]+ ([/?][^\s"]*)?
    | ( ([\w{_MARKS}-]+\.)+ ([^\W\d_]([^\W\d_]|(?!\w)[{_MARKS}])+|xn--[\w-]+) \.?
      | \d{{1,3}}(\.\d{{1,3}}){{3}} | localhost | \[[\da-f:]+\] | [a-z][\w-]*(?=:\d) ) ([:_]\d+)? ([/?\#][^\s"]*)?""",
    re.IGNORECASE | re.VERBOSE,
)
_MALFORMED_ADDRESS = re.compile(
    r"\S*(:/|//|www\.|\w\.+[^\W\d]{2})|\S+ \S*\.[a-z]{2,}$|[\w-]+(,|\. )(com|org|net|[a-z]{2})$", re.IGNORECASE
)
_PATH = re.compile(r"\.{0,2}/(?!/)|[^/:?]+\.(html?|php|aspx?|jsp|pdf)([?#]|$)", re.IGNORECASE)
_RELATIVE_PATH = re.compile(r"[a-z0-9_-]+/\S*")
_SECOND_URL = re.compile(r"[a-z0-9,;| ]https?://", re.IGNORECASE)
_BULLETED_URL = re.compile(r"([^\w\s]|\d+[.)]?)\s+https?://", re.IGNORECASE)
_IMAGE = re.compile(r"\.(avif|gif|jpe?g|png|svg|webp)(\?|$)", re.IGNORECASE)
_FORMULA = re.compile(r"=[^=\s]")  # unlike a title such as `=== Shop ===`
_HYPERLINK = re.compile(r'=\s*HYPERLINK\(\s*"([^"]*)"\s*([,;].*)?\)', re.IGNORECASE | re.DOTALL)
_WORD = re.compile(r"[^\W\d_][\w-]*")
_PLACEHOLDERS = frozenset({"n/a", "na", "none", "null", "nan", "tbd", "todo", "unknown", "total", "true", "false"})
_HEADING_WORDS = (
    "target|url|uri|domain|(web ?)?site|sitemap|host(name)?|home ?page|link|(web )?address|web"
    "|webseite|adresse|domaine|dominio|sitio|sito"
)


@dataclass(frozen=True, slots=True)
class _Kind:
    """Says what a list holds."""

    noun: str
    advice: str
    headings: tuple[tuple[str, ...], ...]  # they choose among several columns, and the earlier ones win
    heading_word: re.Pattern[str]


_TARGETS = _Kind(
    "targets",
    "write one domain, site URL or sitemap URL on each line",
    (("target", "targets"),),
    re.compile(rf"(?<![a-z])({_HEADING_WORDS})s?(?![a-z])", re.IGNORECASE),
)
_PAGES = _Kind(
    "URLs",
    "write one on each line, such as https://example.com/page",
    (("url", "urls"), ("address", "page", "pages", "top pages", "page url", "link", "links")),
    re.compile(rf"(?<![a-z])({_HEADING_WORDS}|page|permalink|href|seiten?)s?(?![a-z])", re.IGNORECASE),
)


@dataclass(slots=True)
class _Row:
    line: int
    text: str  # empty in a workbook
    cells: list[str]
    addresses: list[int] = field(init=False)  # the columns that have one

    def __post_init__(self) -> None:
        self.addresses = [number for number, cell in enumerate(self.cells) if cell and _ADDRESS.fullmatch(cell)]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True, slots=True)
class _Column:
    number: int
    header: _Row | None
    rows: list[_Row]  # those below the header

    @property
    def heading(self) -> str:
        return self.header.cell(self.number).lower() if self.header else ""

    @property
    def cells(self) -> list[str]:
        return [row.cell(self.number) for row in self.rows]

    @property
    def address_share(self) -> float:
        return sum(self.number in row.addresses for row in self.rows) / max(sum(map(bool, self.cells)), 1)

    @property
    def has_pages(self) -> bool:
        """Return whether it has more than bare hosts and images."""
        return any("/" in cell and not _IMAGE.search(cell) for cell in self.cells)


class _LineError(Exception):
    def __init__(self, row: _Row, message: str) -> None:
        super().__init__(f"{row.line}: {message}")


def read_target_list(path: Path) -> list[str]:
    """Return the targets as written, in order. Raise ConfigError, with the line, for anything ambiguous."""
    return _read(path, _TARGETS, _check_target)


def read_page_list(path: Path) -> list[Target]:
    """Return the pages in order. Raise ConfigError, with the line, for anything ambiguous."""
    return _read(path, _PAGES, check_page)


def check_page(text: str) -> Target:
    """Parse a page's URL. Refuse what a URL parser would take, but is more often a mistake."""
    if _is_path(text):
        raise ConfigError(f"{text[:100]!r} has no site; write the whole URL, such as https://example.com/page")
    if _BULLETED_URL.match(text):
        raise ConfigError(f"{text[:100]!r} has a bullet or a number before the URL; remove it")
    page = parse_page(text)
    if _SECOND_URL.search(text.partition("?")[0]):
        raise ConfigError(f"{text[:100]!r} holds more than one URL; {_PAGES.advice}")
    if not _ADDRESS.fullmatch(text):
        advice = "write a space in it as %20" if _ADDRESS.fullmatch(text.replace(" ", "%20")) else _PAGES.advice
        raise ConfigError(f"not a URL: {text[:100]!r}; {advice}")
    return page


def _is_path(cell: str) -> bool:
    return bool(_PATH.match(cell))


def _read(path: Path, kind: _Kind, check: Callable[[str], T]) -> list[T]:
    source = "stdin" if path == _STDIN else str(path)
    content = sys.stdin.buffer.read(MAX_LIST_BYTES + 1) if path == _STDIN else read_bytes(path, MAX_LIST_BYTES + 1)
    if len(content) > MAX_LIST_BYTES:
        raise ConfigError(f"{source} is larger than the limit of {MAX_LIST_BYTES // MEGABYTE} MB; split it")
    place, found, may_be_misread = "line", [], False
    try:
        if content.startswith(_ZIP_MAGIC):
            place, rows = _listing_sheet(content, source, kind)
        else:
            lines = _lines(content, source)
            rows = _table(lines, kind)
            _warn_of_comments(enumerate(lines, 1), kind, f"{source}, {place}")
            may_be_misread = kind is _PAGES and not _is_unicode(content)
        for row, cell in _entries(_listing_column(rows, kind), kind, f"{source}, {place}") if rows else ():
            if may_be_misread and not cell.isascii():
                may_be_misread = False
                advice = "if that is wrong, save the file as UTF-8"
                log.warning("%s, line %d: read as Windows-1252, which gives %r; %s", source, row.line, cell, advice)
            try:
                found.append(check(_without_formula(cell)))
            except ConfigError as error:
                raise _LineError(row, str(error)) from None
    except _LineError as error:
        raise ConfigError(f"{source}, {place} {error}") from None
    if not found:
        raise ConfigError(f"{source} holds no {kind.noun}; {kind.advice}")
    return found


def _lines(content: bytes, source: str) -> list[str]:
    text = _INVISIBLE.sub("", text_of(content, source))
    if _MARKUP.match(text):
        raise ConfigError(f"{source} is XML, HTML or JSON, not a list; to crawl a sitemap, give its URL as a target")
    if text.count("\n") > MAX_LIST_LINES:
        raise ConfigError(f"{source} is longer than the limit of {MAX_LIST_LINES:,} lines; split it")
    if max(map(text.count, _DELIMITERS)) > MAX_LIST_CELLS:
        raise ConfigError(f"{source} has more than the limit of {MAX_LIST_CELLS:,} cells; keep only the addresses")
    return text.split("\n")


def _is_unicode(content: bytes) -> bool:
    return b"\0" in content or "\ufffd" not in content.decode(errors="replace")  # UTF-16 and UTF-32 have zeros


def _warn_of_comments(lines: Iterable[tuple[int, str]], kind: _Kind, place: str) -> None:
    numbers = [number for number, line in lines if _DATA_LIKE_COMMENT.match(line)]
    _warn_of_rows(numbers, kind, place, "taken for a comment")


def _warn_of_rows(numbers: list[int], kind: _Kind, place: str, cause: str) -> None:
    if numbers and kind is _PAGES:  # a config's list of targets is read again and again
        log.warning("%s %s: %s, so left out", place, short_list(list(map(str, numbers)), limit=1), cause)


def _listing_sheet(content: bytes, source: str, kind: _Kind) -> tuple[str, list[_Row]]:
    """Return how to name a row of the one sheet that has the list, and its rows."""
    from lexicon_pipelines.config.workbooks import read_sheets  # slow to load

    tables = {}
    for sheet in read_sheets(content, source):
        rows = []
        for line, texts in sheet.rows.items():
            cells = [
                _linked(_trimmed(_INVISIBLE.sub("", text)), sheet.links.get((line, n))) for n, text in enumerate(texts)
            ]
            if any(cells) and not _is_comment(texts):
                rows.append(_Row(line, "", cells))
        if rows:
            name = f"{'hidden ' * sheet.is_hidden}sheet {sheet.name!r}"
            tables[name] = rows
            lines = ((line, "\t".join(texts)) for line, texts in sheet.rows.items())
            _warn_of_comments(lines, kind, f"{source}, {name}, row")
    with_addresses = [name for name, rows in tables.items() if any(row.addresses for row in rows)]
    listing = [name for name in with_addresses if _has_a_list(tables[name], kind)] or with_addresses
    if len(listing) > 1:
        names = f"{listing[0]} and {listing[1]}"
        raise ConfigError(f"{source}: {names} could both hold the {kind.noun}; save the right one as CSV, or join them")
    name = next(iter(listing or tables), "")
    return f"{name}, row", tables.get(name, [])


def _is_comment(texts: list[str]) -> bool:
    return bool(_COMMENT_LINE.match("\t".join(texts)))


def _linked(text: str, link: str | None) -> str:
    """Prefer a whole URL in the cell to its link, which Excel leaves as it was when the text is edited."""
    is_whole = text.lower().startswith(HTTP_PREFIXES) and not text.endswith(("…", "..."))
    return link if text and link and link.lower().startswith(HTTP_PREFIXES) and not is_whole else text


def _has_a_list(rows: list[_Row], kind: _Kind) -> bool:
    return any(column.header or column.address_share >= 0.5 for column in _columns(rows, kind))


def _table(lines: list[str], kind: _Kind) -> list[_Row]:
    for number, line in enumerate(lines):
        if declared := _DECLARED_DELIMITER.fullmatch(line.strip(" ")):
            return _rows([*lines[:number], "", *lines[number + 1 :]], declared[1])
    tables = {delimiter: _rows(lines, delimiter) for delimiter in _DELIMITERS if any(delimiter in s for s in lines)}
    scores = {delimiter: _score(rows) for delimiter, rows in tables.items()}
    best_score = max(scores.values(), default=None)
    for delimiter, rows in tables.items():
        if scores[delimiter] == best_score and _is_table(rows, delimiter, kind):
            return rows
    return _rows(lines, _NO_DELIMITER)


def _score(rows: list[_Row]) -> tuple[int, int]:
    """Score a delimiter: by the rows with an address, then by how many of those and the header it splits."""
    listed = [index for index, row in enumerate(rows) if row.addresses]
    header = [listed[0] - 1] if listed and listed[0] else []
    return len(listed), sum(len(rows[index].cells) > 1 for index in header + listed)


def _rows(lines: list[str], delimiter: str) -> list[_Row]:
    rows, start, broken_until = [], 0, 0
    field_limit = csv.field_size_limit(MAX_LIST_BYTES)  # an export may have a page's whole text in a cell
    try:
        while start < len(lines):
            # The lines that a stray quote has run through stand alone, or each might read them all again.
            end = start + 1 if start < broken_until else len(lines)
            cells, line_count = ([], 1) if _COMMENT_LINE.match(lines[start]) else _record(lines, start, end, delimiter)
            if cells is None:
                broken_until = max(broken_until, start + line_count - 1)
                cells, line_count = lines[start].split(delimiter), 1
            if any(cells := [_trimmed(cell) for cell in cells]):
                rows.append(_Row(start + 1, _trimmed(lines[start]), cells))
            start += line_count
    finally:
        csv.field_size_limit(field_limit)
    return rows


def _record(lines: list[str], start: int, end: int, delimiter: str) -> tuple[list[str] | None, int]:
    """Return the cells of the record that begins on this line, or None for a stray quote, and the lines read."""
    line = lines[start]
    if '"' not in line:
        uncommented = _uncommented(line).strip()
        is_lone_address = _ADDRESS.fullmatch(uncommented) and "\t" not in line  # then the comment may hold anything
        return (uncommented if is_lone_address else line).split(delimiter), 1
    if _HYPERLINK.fullmatch(line.strip()):
        return [line], 1
    rest = (lines[number] + "\n" for number in range(start, end))
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None, reader.line_num


def _uncommented(text: str) -> str:
    return _TRAILING_COMMENT.sub("", text) if "#" in text else text


def _trimmed(cell: str) -> str:
    if (cell := cell.strip()).startswith("=") and (formula := _HYPERLINK.fullmatch(cell)):
        return formula[1].strip()
    cell = _uncommented(cell).strip()
    if cell.endswith(("'", "’")) and cell[0] not in _QUOTES and "/" in cell:  # as in /wiki/Smokin'
        return cell
    return cell.strip(_QUOTES).strip()


def _without_formula(cell: str) -> str:
    if _FORMULA.match(cell):
        raise ConfigError(
            f"the formula {cell[:100]!r} has no address as its stored value; paste the addresses as values"
        )
    return cell


def _is_table(rows: list[_Row], delimiter: str, kind: _Kind) -> bool:
    """Return whether the delimiter separates columns here, since a URL may also hold commas and semicolons."""
    listed = [row for row in rows if row.addresses]
    split_rows = [row for row in listed if len(row.cells) > 1]
    if delimiter == "\t" or not listed:
        return any(len(row.cells) > 1 for row in listed or rows)
    has_header = any(len(row.cells) > 1 for row in rows if row.line < listed[0].line)
    is_ragged = kind is _PAGES and len({len(row.cells) for row in listed}) > 1
    if is_ragged and not has_header and all(map(_is_unpadded_url, split_rows)):
        return False
    if any(not _could_be_one_url(row) for row in split_rows):
        if is_ragged and not has_header:
            width = min(sum(map(bool, row.cells)) for row in listed)
            if odd := next((row for row in listed if sum(map(bool, row.cells)) > width and _is_one_url(row)), None):
                raise _may_end_the_url(odd, delimiter)
        return True
    if len(split_rows) < len(listed):
        return False
    if has_header:
        return True
    has_lists_in_queries = [row for row in split_rows if "?" in row.cells[0]]
    if len(split_rows) > 1 and (kind is _PAGES or not has_lists_in_queries):
        raise _may_end_the_url(split_rows[0], delimiter)
    return False


def _may_end_the_url(row: _Row, delimiter: str) -> _LineError:
    advice = "add a header row if this is a table, or else put the URLs in double quotes"
    return _LineError(row, f"the {delimiter!r} may be part of the URL or may end it; {advice}")


def _is_one_url(row: _Row) -> bool:
    has_more_urls = any(cell.startswith(HTTP_PREFIXES) for cell in row.cells[1:])
    return bool(_ADDRESS.fullmatch(row.text)) and (not has_more_urls or "?" in row.cells[0])


def _is_unpadded_url(row: _Row) -> bool:
    return bool(row.cells[-1]) and _is_one_url(row)


def _could_be_one_url(row: _Row) -> bool:
    first, *others = row.cells
    seems_complete = first.endswith(("/", ".xml", ".gz"))
    has_more_urls = any(cell.startswith(HTTP_PREFIXES) for cell in others)
    return all(others) and not seems_complete and not has_more_urls and bool(_ADDRESS.fullmatch(row.text))


def _columns(rows: list[_Row], kind: _Kind) -> list[_Column]:
    """Return the columns that have addresses, or else all."""
    addresses = Counter(number for row in rows for number in row.addresses)
    width = min(max(len(row.cells) for row in rows), _MAX_COLUMNS_COMPARED)
    numbers = sorted(number for number, _ in addresses.most_common(_MAX_COLUMNS_COMPARED)) or range(width)
    return [_column(rows, number, kind) for number in numbers]


def _listing_column(rows: list[_Row], kind: _Kind) -> _Column:
    columns = every_column = _columns(rows, kind)
    if headed := [column for column in columns if column.header]:
        header_line = max(column.header.line for column in headed if column.header)  # above it are titles
        columns = [column for column in headed if column.header and column.header.line == header_line]
        for headings in kind.headings:
            columns = [column for column in columns if column.heading in headings] or columns
    if len(columns) > 1:
        columns = [column for column in columns if column.address_share > 0.5] or columns
    first, *others = columns
    if kind is _PAGES and first.heading not in kind.headings[0] and not first.has_pages:
        # In `Product,Website` or `Product,Image link`, the heading that we know is the wrong one.
        others += [column for column in every_column if column.address_share >= 0.5 and column.has_pages]
    if second := next((column for column in others if column.cells != first.cells), None):
        if not any(row.addresses for row in rows) and kind is _PAGES:  # its first cell's error will say more
            return next((column for column in columns if any(map(_is_path, column.cells))), first)
        left, right = sorted((first.number + 1, second.number + 1))
        raise _LineError(
            next((row for row in second.rows if second.number in row.addresses), rows[0]),
            f"columns {left} and {right} could both hold the {kind.noun}; "
            f"write one on each line, or head only the right column `{kind.headings[0][0]}`",
        )
    return first


def _column(rows: list[_Row], number: int, kind: _Kind) -> _Column:
    header_index = None
    for index, row in enumerate(rows):
        if row.addresses or (kind is _PAGES and _is_path(row.cell(number))):
            break
        if _is_heading(row.cell(number), kind):
            header_index = index
    if header_index is None:
        return _Column(number, None, rows)
    return _Column(number, rows[header_index], rows[header_index + 1 :])


def _is_heading(cell: str, kind: _Kind) -> bool:
    if _WORD.fullmatch(cell) and cell.islower() and "_" not in cell:  # `test-site` is a host
        return bool(kind.heading_word.fullmatch(cell))
    return bool(kind.heading_word.search(cell)) and not _is_mistyped(cell, kind)


def _is_mistyped(cell: str, kind: _Kind) -> bool:
    if kind is _PAGES and (_is_path(cell) or _BULLETED_URL.match(cell)):
        return True
    return bool(_FORMULA.match(cell) or _MALFORMED_ADDRESS.match(cell[:_MAX_TITLE_CHARS]))


def _entries(column: _Column, kind: _Kind, place: str) -> Iterator[tuple[_Row, str]]:
    has_begun, empty = False, []
    titles: list[_Row] = []
    for row in column.rows:
        cell = row.cell(column.number)
        if not cell:
            if has_begun or column.header:
                if row.addresses:
                    raise _LineError(row, f"this row's address is not in column {column.number + 1} with the others")
                empty.append(row.line)
        elif column.header and cell.lower() == column.heading:
            continue  # two exports were joined
        elif not has_begun and _is_title(row, cell, column, kind) and (kind is _TARGETS or len(titles) < _MAX_TITLES):
            titles.append(row)
        else:
            has_begun = True
            if column.header and any(row.cells[len(column.header.cells) :]) and "/" in cell and row.text:
                advice = "put a cell that holds the delimiter in quotes"
                raise _LineError(row, f"this row has more cells than the header; {advice}")
            yield row, cell
    _warn_of_rows([row.line for row in titles if "://" in row.cell(column.number)], kind, place, "taken for a title")
    _warn_of_rows(empty, kind, place, f"no URL in column {column.number + 1}")


def _is_title(row: _Row, cell: str, column: _Column, kind: _Kind) -> bool:
    """Return whether a row above the first entry is a title, or a header in words that we do not know."""
    if column.header or column.number in row.addresses or _is_mistyped(cell, kind):
        return False
    if kind is _PAGES:
        return not row.addresses and not _RELATIVE_PATH.fullmatch(cell)
    if _WORD.fullmatch(cell):
        return sum(map(bool, row.cells)) > 1 and not cell.islower()
    return True


def _check_target(cell: str) -> str:
    if '"' in cell:
        raise ConfigError(f"not a target: {cell[:100]!r} holds a stray quote")
    parse_target(cell)
    if _ADDRESS.fullmatch(cell):
        return cell
    # parse_target takes a word for a host and a number for an IP address. In a list they are more often mistakes.
    if not _WORD.fullmatch(cell):
        raise ConfigError(f"not a target: {cell[:100]!r}; give one domain, site URL or sitemap URL, without spaces")
    if cell.lower() in _PLACEHOLDERS or _TARGETS.heading_word.fullmatch(cell) or not (cell.islower() or cell.isupper()):
        raise ConfigError(f"not a target: {cell!r}; put # before the line, or write http://{cell} if it is a host")
    return cell
