import random
import re
from difflib import SequenceMatcher

from lexicon_pipelines.base.diffs import MAX_DIFF_CHARS, unified_diff


def diff(old, new):
    return unified_diff(old, new, old, new)


def patched(old, patch):
    new, done = [], 0
    for line in patch.splitlines()[2:]:
        if hunk := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(hunk[1]) - (not hunk[2])
            new, done = new + old[done:start], start
            continue
        if line[0] in " -":
            assert old[done] == line[1:]
            done += 1
        if line[0] in " +":
            new.append(line[1:])
    return new + old[done:]


def test_a_diff_turns_the_old_lines_into_the_new():
    chance = random.Random(1)
    for _ in range(500):
        kinds = chance.choice([2, 10, 1000])
        old = [str(chance.randrange(kinds)) for _ in range(chance.randrange(60))]
        new = list(old)
        for _ in range(chance.randint(1, 5)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randrange(4)] = [str(chance.randrange(kinds)) for _ in range(chance.randrange(4))]
        assert patched(old, diff(old, new)) == new


def test_a_long_line_shows_the_place_that_differs():
    removed, added = diff(["a" * 9000 + "old" + "z" * 9000], ["a" * 9000 + "new" + "z" * 9000]).splitlines()[3:]
    assert removed == f"-…{'a' * 200}old{'z' * 1797}…"
    assert added == f"+…{'a' * 200}new{'z' * 1797}…"


def test_a_rewritten_page_shows_some_of_both_versions():
    found = diff([f"old {n}" for n in range(20_000)], [f"new {n}" for n in range(20_000)])
    assert len(found) < MAX_DIFF_CHARS
    assert {"-old 0", "+new 0"} < set(found.splitlines())
    assert found.endswith(" more lines\n")


def test_many_edits_are_cut_and_difflib_sees_only_short_stretches(monkeypatch):
    pairs, search = [], SequenceMatcher.find_longest_match

    def counted(matcher, *bounds):
        pairs.append(len(matcher.a) * len(matcher.b))
        return search(matcher, *bounds)

    monkeypatch.setattr(SequenceMatcher, "find_longest_match", counted)
    old = [f"line {n}" for n in range(10_000)] + ["yes", "no"] * 5000
    new = [f"{line}!" if n % 10 < 2 else line for n, line in enumerate(old)]
    found = diff(old, new)
    assert found.endswith("\\ … the rest is left out\n")
    assert len(found) < MAX_DIFF_CHARS + 100
    assert max(pairs) == 4
