"""Loads Arrow without what a crawl never uses. Only for a process that runs no user code."""

import os
import sys
from importlib import import_module


class _PandasBlocker:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def load_arrow() -> None:
    """Load Arrow without pandas, and its numpy without a thread for each core, which would spin at first.

    Arrow tries to import pandas only once, unless it is asked for a data frame.
    """
    blocker, unset = _PandasBlocker(), {"OPENBLAS_NUM_THREADS"} - os.environ.keys()
    sys.meta_path.insert(0, blocker)
    os.environ.update(dict.fromkeys(unset, "1"))
    try:
        import_module("pyarrow").array([])
    finally:
        sys.meta_path.remove(blocker)
        for name in unset:  # users' extractors may need the threads
            del os.environ[name]
