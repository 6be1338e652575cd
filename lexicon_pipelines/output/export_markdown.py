"""Exports a site as a folder of Markdown files, and keeps that folder in step with it.

Each file's front matter ends in a checksum of its path and all the rest. Only a file that still matches it is ever
replaced or removed, so the user's own files, copies and edits are safe, and there is no list that could fall behind.
"""

import hashlib
import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

import yaml

from lexicon_pipelines.base import urls
from lexicon_pipelines.output.export import Record
from lexicon_pipelines.output.storage import access, replace_file

log = logging.getLogger(__name__)

# Without `fetched_at` and the like, so that a file changes only when its page does.
_FRONT_MATTER = (
    *("url", "title", "description", "author", "date", "published_at", "modified_at", "language"),
    *("canonical_url", "section", "tags", "fields", "word_count"),
)
_CHECKSUM_LINE = re.compile(rb'^lexicon_checksum: "([0-9a-f]+)"\n', re.MULTILINE)
_SUFFIX = ".md"
_INDEX = "index"
_MAX_NAME_BYTES = 80
_MAX_FOLDERS = 7
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


@dataclass
class ExportCounts:
    written: int = 0
    unchanged: int = 0
    removed: int = 0


def export_markdown(pages: Iterable[Record], folder: Path) -> ExportCounts:
    """Give each page a file in the folder, and remove the files of earlier exports that no page has any more."""
    counts, taken = ExportCounts(), set[str]()
    with access(folder):
        for page in pages:
            for path in (path for path in paths_of(page["url"]) if path not in taken):
                file, content = folder / path, _content(page, path)
                stored = _read(file)
                if stored == content:
                    counts.unchanged += 1
                elif stored is None or _is_exported(stored, path):
                    _write(file, content)
                    counts.written += 1
                else:
                    log.warning("%s has been edited, or is not from an export, so it stays as it is", file)
                    continue
                taken.add(path)
                break
        counts.removed = _remove_others(folder, taken)
    return counts


def paths_of(url: str) -> Iterator[str]:
    """Yield the paths that a URL's file may have, the best first.

    A path that loses anything of the URL's, even its case, ends in `~` and a hash of the URL. So no two differ only in
    case, and a page keeps its path whichever others come and go.
    """
    _, _, query = url.partition("?")
    *folders, last = (unquote(segment) for segment in urls.split(url).path.split("/")[1:])
    name = "-".join([*folders[_MAX_FOLDERS:], last or _INDEX, *filter(None, [unquote(query)])])
    parts = [*map(_folder_name, folders[:_MAX_FOLDERS]), _file_name(name)]
    path = "/".join(parts)
    if parts == [*folders, last or _INDEX] and last != _INDEX and "?" not in url and path == _folded(path):
        yield path + _SUFFIX
    digest = hashlib.sha256(url.encode()).hexdigest()
    for length in range(8, len(digest) + 1, 8):
        yield f"{path}~{digest[:length]}{_SUFFIX}"


def _file_name(text: str) -> str:
    """Return a name that every common file system and shell takes, and that is not hidden."""
    runs = groupby(unicodedata.normalize("NFC", text), lambda c: c in "._-" or unicodedata.category(c)[0] in "LMN")
    name = "".join("".join(run) if is_safe else "-" for is_safe, run in runs).lstrip(".-")
    name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").rstrip(".") or "_"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def _folder_name(text: str) -> str:
    name = _file_name(_folded(text))
    return f"{name}_" if name.endswith(_SUFFIX) else name  # or /a.md/b would be in the way of /a


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.upper().casefold())


class _Dumper(yaml.SafeDumper):
    """Puts every text value on one line, in double quotes. Parsers differ on what plain text means."""

    def choose_scalar_style(self) -> str:
        is_text = isinstance(self.event, yaml.ScalarEvent) and self.event.tag == "tag:yaml.org,2002:str"
        is_column = self.simple_key_context and self.indent == 0
        return '"' if is_text and not is_column else super().choose_scalar_style()


def _content(page: Record, path: str) -> bytes:
    values = {name: page[name] for name in _FRONT_MATTER if page[name]}
    front_matter = yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31)
    start, end = f"---\n{front_matter}".encode(), f"---\n\n{page['markdown']}\n".encode()
    return b'%slexicon_checksum: "%s"\n%s' % (start, _checksum(path, start + end), end)


def _checksum(path: str, content: bytes) -> bytes:
    return hashlib.blake2b(os.fsencode(path) + b"\0" + content, digest_size=8).hexdigest().encode()


def _is_exported(content: bytes, path: str) -> bool:
    line = _CHECKSUM_LINE.search(content)
    return line is not None and line[1] == _checksum(path, content[: line.start()] + content[line.end() :])


def _read(file: Path) -> bytes | None:
    """Return None if the name is free. A link or a folder reads as empty, which makes it the user's."""
    if not os.path.lexists(file):
        return None
    return file.read_bytes() if file.is_file() and not file.is_symlink() else b""


def _write(file: Path, content: bytes) -> None:
    replace_file(file, lambda stream: stream.write(content), lambda: None)


def _remove_others(folder: Path, taken: set[str]) -> int:
    removed = 0
    for file in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        path = unicodedata.normalize("NFC", file.relative_to(folder).as_posix())  # HFS+ lists names decomposed
        if path.endswith(_SUFFIX) and path not in taken and _is_exported(_read(file) or b"", path):
            file.unlink()
            removed += 1
            with suppress(OSError):  # at the first folder that is not empty
                for parent in Path(path).parents[:-1]:
                    (folder / parent).rmdir()
    return removed
