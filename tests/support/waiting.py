"""Waits for what another process or thread does."""

import time


def until(condition, seconds=60, what=None):
    """The condition's first true value. A long wait asks less often, to leave the cores to what it waits for."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"still waiting after {seconds} s for {what or condition}"
        time.sleep(min(0.05 + waited / 25, 0.3))
    return value
