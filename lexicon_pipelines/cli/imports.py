"""Loads libraries without the optional packages that a command never uses. Not for a user's own process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def hiding(*packages: str) -> Iterator[None]:
    """Make the packages look as if they were not installed, unless they are loaded already."""

    class Finder:
        def find_spec(self, name: str, *_: object) -> None:
            if name in packages:
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, finder := Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def load_arrow() -> None:
    """Load Arrow without pandas and numpy. In this process, its arrays then have no `to_numpy` or `to_pandas`."""
    with hiding("numpy", "pandas"):
        import_module("pyarrow").array([])  # it looks for pandas on first use, and only once
