"""Words that messages share."""

from collections.abc import Collection


def short_list(items: Collection[str], separator: str = ", ", limit: int = 5) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return separator.join(list(items)[:limit]) + more
