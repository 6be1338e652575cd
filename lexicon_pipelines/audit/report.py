"""Writes audits as one HTML file that loads nothing from elsewhere.

All but the long ends of the tables is plain HTML, so the report opens at once, and can be read where scripts do not
run, as in a phone's preview of an attachment.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import jinja2

from lexicon_pipelines.audit.checks import CHECKS, Severity
from lexicon_pipelines.audit.report_plots import plots
from lexicon_pipelines.audit.report_tables import FIRST_ENTRIES, FIRST_PAGES, Preview, packed, previews
from lexicon_pipelines.audit.results import Audit, Summary

_TEMPLATES = Path(__file__).with_name("templates")
_ENCODED_LETTERS = re.compile(r"(?:%[89a-f][0-9a-f])+", re.IGNORECASE)


@dataclass(frozen=True)
class _Site:
    """Gives the template one audit. The findings are read only when it comes to them."""

    audit: Audit

    @property
    def summary(self) -> Summary:
        return self.audit.summary

    @property
    def name(self) -> str:
        return self.summary.origin.partition("://")[2]

    @property
    def new_at(self) -> datetime | None:
        return self.summary.audited_at.astimezone(UTC) if self.summary.previous_audit_at else None

    @property
    def was_read(self) -> bool:
        """Tell whether any page has answered, without which no check can be said to have passed."""
        return any(status.startswith("2") for status in self.summary.statuses)

    def current(self) -> list[Preview]:
        return _gravest_first(previews(self.audit.findings(), self.new_at))

    def fixed(self) -> list[Preview]:
        return _gravest_first(previews(self.audit.fixed(), None))

    def blocks(self) -> Iterator[tuple[str, str]]:
        return packed({"current": self.audit.findings(), "fixed": self.audit.fixed()})


def write_report(audits: Sequence[Audit], stream: BinaryIO) -> None:
    for piece in _template().generate(sites=[_Site(audit) for audit in audits]):
        stream.write(piece.encode(errors="replace"))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "counted": counted, "time": _time}
    environment.filters |= {"readable": _readable, "digest": _digest}
    constants = {
        "checks": CHECKS,
        "severities": list(Severity),
        "plots": plots,
        "first_entries": FIRST_ENTRIES,
        "first_pages": FIRST_PAGES,
        "style": (_TEMPLATES / "report.css").read_text("utf-8"),
        "script": (_TEMPLATES / "report.js").read_text("utf-8"),
    }
    return environment.get_template("report.html", globals=constants)


def _gravest_first(tables: list[Preview]) -> list[Preview]:
    return sorted(tables, key=lambda table: (list(Severity).index(table.check.severity), -table.findings))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _time(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    return f"{moment.day} {moment:%B %Y, %H:%M} UTC"


def _readable(url: str, origin: str) -> str:
    """Leave out the site's own origin, and decode the letters of other scripts. The script does the same."""

    def decode(encoded: re.Match[str]) -> str:
        with suppress(UnicodeDecodeError):
            if (letters := unquote(encoded[0], errors="strict")).isprintable():
                return letters
        return encoded[0]

    is_below_home = url.startswith(f"{origin}/") and url != f"{origin}/"  # a bare slash is easily missed
    return _ENCODED_LETTERS.sub(decode, url.removeprefix(origin) if is_below_home else url)


def _digest(source: str) -> str:
    """Return the name by which a content security policy allows a script or a style sheet."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
