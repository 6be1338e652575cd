"""Turns an audit's counts of pages into the bars of the report's plots."""

from typing import NamedTuple

from lexicon_pipelines.audit.checks import Severity
from lexicon_pipelines.audit.results import Summary

_DEPTH_BARS = 8  # a chain of "next" links may be thousands of clicks deep
_STATUS_NAMES = {
    "200": "200 OK",
    "404": "404 Not found",
    "410": "410 Gone",
    "dns": "No such host",
    "connection": "No connection",
    "refresh": "Meta refresh",
    "redirect": "Bad redirect",
    "tls": "TLS error",
    "robots": "robots.txt refuses",
}
_NOT_BROKEN = ("401", "403", "429", "503")  # the usual refusals of a crawler, which give no finding
_STATUS_CLASSES = {
    "2": ("Success", "good"),
    "3": ("Redirect", "plain"),
    "4": ("Refused", Severity.ERROR),
    "5": ("Server error", Severity.ERROR),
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
    bars = []
    for status, pages in sorted(summary.statuses.items()):
        kind, tone = _STATUS_CLASSES.get(status[0], ("", "muted"))
        label = f"{status} {kind}" if kind else status.replace("_", " ").capitalize()
        bars.append(Bar(_STATUS_NAMES.get(status, label), pages, "muted" if status in _NOT_BROKEN else tone))
    return bars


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
