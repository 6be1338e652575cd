"""Word lists in the main European and Asian languages. Data only, in lower case."""

import re
from collections import defaultdict
from collections.abc import Iterable


def terms(text: str) -> frozenset[str]:
    """Split a list of terms at its commas and line breaks."""
    return frozenset(filter(None, map(str.strip, text.replace("\n", ",").split(","))))


def any_of(words: Iterable[str]) -> str:
    """Return a regex for the longest of the words that matches. Grouping by first letter lets it fail early."""
    endings = defaultdict[str, list[str]](list)
    for word in sorted(sorted(words), key=len, reverse=True):
        endings[word[0]].append(word[1:] if word.isalpha() else re.escape(word[1:]))
    return "|".join(f"{re.escape(initial)}(?:{'|'.join(endings[initial])})" for initial in sorted(endings))
