"""Regular expressions that are compiled on first use. Compiling them all would take longer than a small crawl."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """Keep the compiled pattern's attribute, so that later calls go straight to it."""
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_pattern(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return a stand-in for `re.compile(pattern, flags)`. Call its methods: the functions of `re` do not accept it."""
    return cast(re.Pattern[AnyStr], _LazyPattern(pattern, flags))
