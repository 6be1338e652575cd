"""Loads and calls users' extractors, in an extraction process. Run as a program, it only checks that they load."""

import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.config.user_extractor import UserExtractor
from lexicon_pipelines.extract import user_code
from lexicon_pipelines.extract.page import Headers, Page, Values
from lexicon_pipelines.extract.text import tidy
from lexicon_pipelines.extract.user_values import values_from

TIME_LIMIT = 10.0
LOAD_TIME_LIMIT = 60.0
_MAX_CAUSE_CHARS = 500

_functions: dict[UserExtractor, Callable[..., object]] = {}


class _StoredHeaders(Headers):
    """Refuses a header that a stored page lacks only because it was not kept, rather than give a wrong value."""

    def __init__(self, headers: Mapping[str, str], kept: Collection[str]) -> None:
        super().__init__(headers)
        self._kept = kept

    def __getitem__(self, name: str) -> str:
        if name.lower() not in self._kept:
            raise LexiconError(f"it reads the header {name}, which is not stored; the next crawl fetches the page")
        return super().__getitem__(name)


def load(pickled: bytes, extractor: UserExtractor) -> str | None:
    """Return the cause if the function cannot be loaded."""
    Page("").css("p")  # parsel is slow to load, which must not count against a call
    try:
        with _ending_if_orphaned(LOAD_TIME_LIMIT):
            _functions[extractor] = user_code.load(extractor, pickled)
    except BaseException as error:
        return _cause(error)
    return None


def call(
    body: bytes, extractor: UserExtractor, url: str, headers: Mapping[str, str], kept_headers: Collection[str] | None
) -> Values | str:
    """Return the function's values, or the cause of its failure. It gets a page of its own, which it may change."""
    page = Page(body, url, headers)
    if kept_headers is not None:
        page.headers = _StoredHeaders(headers, kept_headers)
    try:
        with _ending_if_orphaned(TIME_LIMIT):
            return values_from(_functions[extractor](page), Page(body, url, headers), f"extractor: {extractor.name}")
    except BaseException as error:
        return _cause(error)


@contextmanager
def _ending_if_orphaned(time_limit: float) -> Iterator[None]:
    """The pool kills a process that hangs, unless the pool's own process has been killed."""
    signal.alarm(int(2 * time_limit))
    try:
        yield
    finally:
        signal.alarm(0)


def _cause(error: BaseException) -> str:
    if isinstance(error, LexiconError):
        return tidy(str(error)[:_MAX_CAUSE_CHARS])
    said = traceback.format_exception_only(error)
    cause = tidy(next(line for line in said if not line.startswith(" "))[:_MAX_CAUSE_CHARS])
    frames = traceback.extract_tb(error.__traceback__)
    places = [
        (frame.filename, frame.lineno) for frame in frames if frame.filename not in (__file__, user_code.__file__)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    own = [place for place in places if not (place[0].startswith("<frozen") or user_code.is_library(Path(place[0])))]
    if not own:
        return cause
    file, line = own[-1]
    return f"{cause} (line {line})" if file.startswith("<") else f"{cause} ({tidy(Path(file).name)}, line {line})"


if __name__ == "__main__":
    to_load = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1) as causes:
        os.dup2(2, 1)  # what the modules print is no answer
        for each in to_load:
            print(load(*each) or "", file=causes)
    os._exit(0)  # without waiting for threads that they have started
