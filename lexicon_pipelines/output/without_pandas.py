"""Arrow imports pandas before it builds its first array, which costs a crawl about half a second."""

import sys

import pyarrow as pa


class _Refusal:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def spare_arrow_pandas() -> None:
    """For a process that runs no code of its user's. Arrow looks only once, unless it is asked for a data frame."""
    sys.meta_path.insert(0, refusal := _Refusal())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(refusal)
