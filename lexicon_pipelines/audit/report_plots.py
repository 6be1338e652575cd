"""Turns an audit's counts of pages into the bars of the report's plots."""

from http import HTTPStatus
from typing import NamedTuple

from lexicon_pipelines.audit.checks import Severity
from lexicon_pipelines.audit.results import Summary

_DEPTH_BARS = 8  # a chain of "next" links may be thousands of clicks deep
_STATUS_NAMES = {str(status.value): f"{status.value} {status.phrase}" for status in HTTPStatus} | {
    "dns": "No such host",
    "connection": "No connection",
    "tls": "TLS error",
    "robots": "Refused by robots.txt",
}


class Bar(NamedTuple):
    label: str
    pages: int
    tone: str = "plain"  # a class of the style sheet


def plots(summary: Summary) -> dict[str, list[Bar]]:
    """Return the plots that have something to show, by their titles."""
    bars = {"Status": _statuses(summary), "Click depth": _depths(summary), "Response time": _response_times(summary)}
    return {title: plot for title, plot in bars.items() if any(bar.pages for bar in plot)}


def _statuses(summary: Summary) -> list[Bar]:
    tones = {"2": "good", "3": "plain", "4": Severity.ERROR, "5": Severity.ERROR}
    return [
        Bar(_STATUS_NAMES.get(status, status.replace("_", " ").capitalize()), pages, tones.get(status[0], "muted"))
        for status, pages in sorted(summary.statuses.items())
    ]


def _depths(summary: Summary) -> list[Bar]:
    labels = ["Start page", "1 click", *(f"{clicks} clicks" for clicks in range(2, _DEPTH_BARS))]
    bars = list(map(Bar, labels, summary.depths))
    if deeper := sum(summary.depths[_DEPTH_BARS:]):
        bars.append(Bar(f"{_DEPTH_BARS} or more", deeper))
    if summary.unreached:
        bars.append(Bar("Not reached", summary.unreached, "muted"))
    return bars


def _response_times(summary: Summary) -> list[Bar]:
    bars, lower = [], 0.0
    for upper_ms, pages in summary.response_ms:
        if upper_ms is None:
            bars.append(Bar(f"Over {lower:g} s", pages))
        else:
            bars.append(Bar(f"{lower:g} to {upper_ms / 1000:g} s", pages))
            lower = upper_ms / 1000
    return bars
