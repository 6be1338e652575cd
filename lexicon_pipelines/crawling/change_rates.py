"""Estimates from a page's history how often it changes, for `refresh: adaptive`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

CHANGES_USED = 8  # the latest of each page, so that old habits are forgotten

_PRIOR = 0.3  # changes that every page is credited with, or one that was never seen to change would never be checked
# Well under one change: a check finds at most one however many happened, so a page that is checked only as often as it
# was seen to change could never show that it is faster. With the prior alone, the wait is twice the quiet time.
DUE_AT = _PRIOR * 2 / 3


@dataclass(frozen=True)
class ChangeRates:
    """Holds the history of some pages. Only ratios of times count, so crawls may be seconds or weeks apart."""

    times: Mapping[int, Sequence[datetime]]  # by page id: its changes, latest first, and then when its history begins
    since_last_crawl: timedelta

    def expected_changes(self, page_id: int, fetched_at: datetime, now: datetime) -> float:
        """Return how many changes the page is expected to have had since it was fetched.

        Each of its times begins a period that lasts until now, and the one with the highest rate counts. So a page
        that has sped up is noticed after two changes, and history that is missing from the far end does no harm.
        """
        # The last crawl's pages are of one age, or those at its end would seem fresh when the next follows at once.
        age = max(now - fetched_at, self.since_last_crawl, timedelta.resolution).total_seconds()
        return max(
            (changes + _PRIOR) * age / (max((fetched_at - start).total_seconds(), 0) + age)
            for changes, start in enumerate(self.times[page_id])
        )
