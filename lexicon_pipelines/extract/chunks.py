"""Cuts a page's Markdown into chunks for a search index."""

import uuid
from collections.abc import Sequence
from typing import Any

from lexicon_pipelines.extract.markdown import Section


def to_chunks(url: str, sections: Sequence[Section], max_chars: int) -> list[dict[str, Any]]:
    return [
        {
            "chunk_id": str(uuid.uuid5(uuid.NAMESPACE_URL, url + section.markdown)),
            "position": position,
            "headings": [section.heading],
            "anchor": section.anchor,
            "text": section.markdown[:max_chars],
        }
        for position, section in enumerate(sections)
    ]
