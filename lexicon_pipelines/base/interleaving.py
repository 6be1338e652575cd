"""Runs generators in turns, so that the same code runs many times in a row and stays in the processor's caches."""

from collections import deque
from collections.abc import Generator, Iterable
from typing import TypeVar

T = TypeVar("T")

Resumable = Generator[None, None, T]  # it yields wherever another may take its turn, and returns its result


def interleave(generators: Iterable[Resumable[T]]) -> list[T]:
    """Advance each in turn until all have ended, and return their results in the order given."""
    running = deque(enumerate(generators))
    results: dict[int, T] = {}
    while running:
        index, generator = running.popleft()
        try:
            next(generator)
        except StopIteration as end:
            results[index] = end.value
        else:
            running.append((index, generator))
    return [results[index] for index in sorted(results)]


def complete(generator: Resumable[T]) -> T:
    """Run one to its end, and return its result."""
    return interleave([generator])[0]
