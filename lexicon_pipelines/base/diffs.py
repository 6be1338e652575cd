"""Makes unified diffs of bounded size, in nearly linear time. difflib alone takes minutes over a long page."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

MAX_DIFF_CHARS = 20_000
_MAX_LINE_CHARS = 2000
_CHARS_BEFORE_A_DIFFERENCE = 200
_CONTEXT_LINES = 2
_MAX_PAIRS_FOR_DIFFLIB = 900


def unified_diff(old: Sequence[str], new: Sequence[str], old_keys: Sequence[str], new_keys: Sequence[str]) -> str:
    """Return the diff of two lists of lines, which are compared by their keys. An ellipsis marks each cut."""
    lines, room = ["--- old", "+++ new"], MAX_DIFF_CHARS
    for line in _hunks(old, new, _PatienceMatcher(None, old_keys, new_keys)):
        if (room := room - len(line) - 1) < 0:
            lines.append("\\ … the rest is left out")
            break
        lines.append(line)
    return "\n".join(lines) + "\n"


def _hunks(old: Sequence[str], new: Sequence[str], matcher: SequenceMatcher[str]) -> Iterator[str]:
    for group in matcher.get_grouped_opcodes(_CONTEXT_LINES):
        yield f"@@ -{_range(group[0][1], group[-1][2])} +{_range(group[0][3], group[-1][4])} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            removed, added = old[old_start:old_end], new[new_start:new_end]
            if tag == "equal":
                yield from _marked(" ", added, ())
            else:
                yield from _marked("-", removed, added)
                yield from _marked("+", added, removed)


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: Sequence[str], others: Sequence[str]) -> Iterator[str]:
    """Take less than half of the room, so that the diff of a rewritten page shows both versions."""
    room = MAX_DIFF_CHARS * 2 // 5
    for number, line in enumerate(lines):
        if room < 0:
            yield f"\\ … {len(lines) - number:,} more lines"
            return
        shown = _shortened(line, others[number] if number < len(others) else "")
        room -= len(shown) + 2
        yield mark + shown


def _shortened(line: str, other: str) -> str:
    if len(line) <= _MAX_LINE_CHARS:
        return line
    start = max(_equal_at_start(line, other) - _CHARS_BEFORE_A_DIFFERENCE, 0)
    end = start + _MAX_LINE_CHARS
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))


class _PatienceMatcher(SequenceMatcher[str]):
    """Matches the lines that each version has once, and leaves only short stretches between them to difflib."""

    a: Sequence[str]
    b: Sequence[str]

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]
        for i, j, size in _matches(self.a, self.b):
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (i, j):
                blocks[-1] = Match(last.a, last.b, last.size + size)
            elif size:
                blocks.append(Match(i, j, size))
        return [*blocks, Match(len(self.a), len(self.b), 0)]


def _matches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    i = j = 0
    for old_end, new_end in (*_unique_lines_in_order(old, new), (len(old), len(new))):
        if i < old_end and j < new_end:
            yield from ((i + a, j + b, size) for a, b, size in _matches_between(old[i:old_end], new[j:new_end]))
        yield old_end, new_end, int(old_end < len(old))
        i, j = old_end + 1, new_end + 1


def _matches_between(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    head = _equal_at_start(old, new)
    tail = _equal_at_start(old[head:][::-1], new[head:][::-1])
    yield 0, 0, head
    old_rest, new_rest = old[head : len(old) - tail], new[head : len(new) - tail]
    if 1 < len(old_rest) * len(new_rest) <= _MAX_PAIRS_FOR_DIFFLIB:
        blocks = SequenceMatcher(None, old_rest, new_rest).get_matching_blocks()
        yield from ((head + a, head + b, size) for a, b, size in blocks)
    yield len(old) - tail, len(new) - tail, tail


def _equal_at_start(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (number for number, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _unique_lines_in_order(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Return the positions of the longest run of lines that both have once, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    ends: list[int] = []  # for each length, the lowest position at which such a run ends
    previous: dict[int, tuple[int, int | None]] = {}
    for i, line in enumerate(old):
        if (j := places.get(line)) is not None:
            length = bisect_left(ends, j)
            previous[j] = i, ends[length - 1] if length else None
            ends[length : length + 1] = [j]
    run, j = [], ends[-1] if ends else None
    while j is not None:
        i, earlier = previous[j]
        run.append((i, j))
        j = earlier
    return run[::-1]
