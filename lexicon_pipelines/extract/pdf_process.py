"""Runs as a process that reads one PDF from standard input with PDFium, and prints what it holds as JSON.

PDFium is native code, which a file can crash, or keep busy in one call that nothing interrupts. This file is run by
its path and imports nothing of the package, which would double the time that it takes to start.
"""

import ctypes
import json
import math
import os
import re
import resource
import sys
import threading
import time
from itertools import islice
from typing import Any, NoReturn

import psutil
import pypdfium2 as pdfium
import pypdfium2.raw as raw

_INFO_KEYS = ("Title", "Author", "Subject", "Keywords", "CreationDate", "ModDate")
_MAX_VALUE_CHARS = 10_000
_MAX_BOOKMARKS = 20_000
_WATCH_INTERVAL = 0.02
_HYPHEN = "\x02"  # what PDFium puts in place of a hyphen and the line break after it
_LINE = re.compile(r"[^\s\x02](?:[^\r\n\x02]*[^\s\x02])?\x02?")
_MONOSPACED = re.compile(rb"mono(?!type)|courier|consol|menlo|monl|typewriter|code|(cm|sf|ec|x|cms[il]|cmi)tt", re.I)

_exiting = threading.Lock()


def _finish(**result: object) -> NoReturn:
    with _exiting:
        sys.stdout.write(json.dumps(result))
        sys.stdout.flush()
        os._exit(0)


def _watch(max_seconds: float, max_bytes: float) -> NoReturn:
    """Enforce the limits. Those of `setrlimit` would not tell a lack of memory from a crash, and macOS ignores some."""
    process = psutil.Process()
    while True:
        time.sleep(_WATCH_INTERVAL)
        if time.process_time() > max_seconds:
            _finish(failure="time")
        if process.memory_info().rss > max_bytes:
            _finish(failure="memory")


def _read(body: bytes, max_pages: int, max_chars: int) -> NoReturn:
    """Read pages until `max_chars` is reached. With 0, stop after the first page that has text."""
    end = body.rfind(b"%%EOF")  # scripts often print more after it
    is_cut = end < 0 or body.find(b" 0 obj", end) >= 0
    try:
        document = pdfium.PdfDocument(body)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        _finish(failure="encrypted" if is_locked else "cut" if is_cut else "broken")
    if is_cut and not raw.FPDF_DocumentHasValidCrossReferenceTable(document):  # PDFium shows what is left of it
        _finish(failure="cut")
    if len(document) > max_pages:
        _finish(failure="pages", number=len(document))
    pages, chars = [], 0
    for index in range(len(document)):
        try:
            page = document[index]
            lines = _lines(page.get_textpage(), max_chars - chars if max_chars else _MAX_VALUE_CHARS)
        except pdfium.PdfiumError:
            _finish(failure="page", number=index + 1)
        page.close()
        pages.append(lines)
        chars += sum(len(line[0]) + 1 for line in lines)
        if chars >= max(max_chars, 1):
            break
    info = {key: _string(raw.FPDF_GetMetaText, document, key.encode()) for key in _INFO_KEYS}
    info["Lang"] = _string(raw.FPDFCatalog_GetLanguage, document)
    _finish(info=info, pages=pages, outline=_outline(document) if max_chars else [])


def _string(function: Any, *arguments: object) -> str:
    """Call a function that fills a buffer with UTF-16. The library's own wrappers raise on a lone surrogate."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    function(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "ignore").rstrip("\0")[:_MAX_VALUE_CHARS]


def _outline(document: pdfium.PdfDocument) -> list[tuple[str, int, int]]:
    entries = []
    for bookmark in islice(document.get_toc(), _MAX_BOOKMARKS):
        if (destination := bookmark.get_dest()) and (index := destination.get_index()) is not None:
            entries.append((_string(raw.FPDFBookmark_GetTitle, bookmark), bookmark.level + 1, index))
    return entries


def _lines(text_page: pdfium.PdfTextPage, max_chars: int) -> list[tuple[Any, ...]]:
    """Return the fields of a `Line` for each line. PDFium's own text of a page is not aligned with its characters."""
    handle = text_page.raw
    codes = (raw.FPDFText_GetUnicode(handle, index) for index in range(text_page.count_chars()))
    text = "".join(chr(code) if code <= sys.maxunicode else "\0" for code in islice(codes, 2 * max_chars))
    lines = (_line(handle, match) for match in _LINE.finditer(text))
    return [line for line in lines if any(char.isprintable() and char != " " for char in line[0])]


def _line(handle: Any, match: re.Match[str]) -> tuple[Any, ...]:
    first, last = match.start(), match.end() - 1
    # A line may begin or end with a bullet, a large initial or the mark of a footnote.
    spread = (first + (last - first) * quarter // 4 for quarter in range(5))
    samples = [index for index in spread if not match.string[index].isspace()]
    size, typical = sorted((_size(handle, index), index) for index in samples)[len(samples) // 2]
    matrix = _matrix(handle, typical)
    angle = math.atan2(matrix.b, matrix.a)
    ends = [_origin(handle, index, angle)[0] for index in (first, last)]
    is_monospaced = all(_MONOSPACED.search(_font_name(handle, index)) for index in samples)
    text = match[0].replace(_HYPHEN, "-").encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")
    place = (min(ends), max(ends) + size / 2, _origin(handle, typical, angle)[1], size)
    return (text, *(round(value, 1) if math.isfinite(value) else 0 for value in place), is_monospaced)


def _matrix(handle: Any, index: int) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(handle, index, matrix)
    return matrix


def _size(handle: Any, index: int) -> float:
    """Many programs set all text in size 1, and scale it."""
    matrix = _matrix(handle, index)
    return float(abs(raw.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d))


def _origin(handle: Any, index: int, angle: float) -> tuple[float, float]:
    """Return where a character is, as seen by a reader who has turned the page until the line is level."""
    x, y = ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetCharOrigin(handle, index, x, y)
    cos, sin = math.cos(angle), math.sin(angle)
    return x.value * cos + y.value * sin, y.value * cos - x.value * sin


def _font_name(handle: Any, index: int) -> bytes:
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
    return name.value.replace(b"Unicode", b"")


if __name__ == "__main__":
    seconds, memory, page_limit, char_limit = map(int, sys.argv[1:])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_watch, args=(seconds, memory), daemon=True).start()  # ctypes releases the GIL
    _read(sys.stdin.buffer.read(), page_limit, char_limit)
