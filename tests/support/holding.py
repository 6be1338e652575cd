"""Keeps a crawl at a known point, so that a test need not race it."""

import threading

from tests.support.waiting import until


class Hold:
    """The site answers these paths only after `release`."""

    def __init__(self, site, paths, seconds=60):
        self._seconds = seconds
        self.arrivals = []
        self._released = threading.Event()
        for path in paths:
            site[path] = self._held(site.routes[path])

    def _held(self, reply):
        def answer(request):
            self.arrivals.append(request)
            self._released.wait(self._seconds)
            return reply

        return answer

    def wait(self, requests=1):
        until(lambda: len(self.arrivals) >= requests, self._seconds, what=f"{requests} held requests")

    def release(self):
        self._released.set()
