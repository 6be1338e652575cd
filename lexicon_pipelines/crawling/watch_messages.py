"""Makes the message that a watch gets: the rows, and a summary of them that a chat tool can show."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from operator import eq
from typing import Any
from urllib.parse import unquote

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.escaping import for_chat

Change = Mapping[str, Any]

_MAX_LINES = 5
_MAX_CHARACTERS = 60  # of a value; the whole summary then fits the 2,000 of the strictest chat tool
_CHARACTERS_BEFORE_A_DIFFERENCE = 20


def message(watch: str, key: str, changes: Sequence[Change]) -> dict[str, object]:
    rows = [{**change, "changed_at": change["changed_at"].isoformat()} for change in changes]
    return {"event": "changes", "watch": watch, "domain": key, "text": summary(watch, key, changes), "changes": rows}


def truncated_message(watch: str, key: str, change: Change) -> dict[str, object]:
    """Return the message for a change whose values are too large for the webhook."""
    bare = message(watch, key, [{**change, "old": None, "new": None, "diff": None}])
    return bare | {"text": summary(watch, key, [change]), "truncated": True}


def summary(watch: str, key: str, changes: Sequence[Change]) -> str:
    count = len(changes)
    lines = [f"{watch}: {count:,} {'change' if count == 1 else 'changes'} on {key}"]
    lines += [f"• {for_chat(_line(change))}" for change in changes[:_MAX_LINES]]
    if count > _MAX_LINES:
        lines.append(f"and {count - _MAX_LINES:,} more")
    return "\n".join(lines)


def _line(change: Change) -> str:
    path = _short(unquote(change["url"].removeprefix(urls.split(change["url"]).origin)))
    subject = f"{_short(change['item'])} ({path})" if change["item"] else path
    if not change["field"]:
        return f"{subject} is {change['kind']}"
    field = _short(change["field"].removeprefix("product.").removeprefix("fields."))
    old, new = _first_edit(change["diff"]) if change["diff"] else (change["old"] or "", change["new"] or "")
    if max(len(old), len(new)) > _MAX_CHARACTERS:  # or both might be cut before they differ
        same = sum(takewhile(bool, map(eq, old, new)))
        start = same - _CHARACTERS_BEFORE_A_DIFFERENCE
        old, new = (f"…{old[start:]}", f"…{new[start:]}") if start > 0 else (old, new)
    note = " (reextracted)" if change["kind"] == "reextracted" else ""
    return f"{subject}, {field}: {_short(old) or '(none)'} → {_short(new) or '(none)'}{note}"


def _first_edit(diff: str) -> tuple[str, str]:
    """Return the first removed line and the first added line of a unified diff's first hunk."""
    hunk = f"\n{diff}".partition("\n@@")[2].partition("\n@@")[0].split("\n")[1:]
    old, new = (next((line[1:] for line in hunk if line[:1] == sign and line[1:].strip()), "") for sign in "-+")
    return old, new


def _short(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[: _MAX_CHARACTERS - 1]}…"
