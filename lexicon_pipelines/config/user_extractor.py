"""Names one version of a user's extractor in a plan. Extraction processes import this, so it has to stay light."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UserExtractor:
    name: str  # 'module:function', or the name of a function object
    digest: str  # of its code
    folder: str  # where its module is looked for, before the installed ones
    is_object: bool = False  # only the process that was handed it can run it
