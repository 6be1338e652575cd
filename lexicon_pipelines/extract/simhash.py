"""Computes 64-bit fingerprints of texts. Two differ in few bits when their texts differ in few words."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

BITS = 64
MAX_DIFFERING_BITS = 3  # 61 of 64 is the lowest similarity above 95%

_HASHER = hashlib.blake2b(digest_size=BITS // 8)


@dataclass(frozen=True)
class MainText:
    text: str
    fingerprint: int | None  # None for a text that is too short to be called a duplicate


def simhash(words: Iterable[str], weights: "ArrayLike") -> int:
    """Return a fingerprint in which each bit is the weighted vote of that bit in the words' hashes."""
    import numpy  # `store` imports this module, and most crawls never hash a text

    hashes = bytearray()
    for word in words:
        hasher = _HASHER.copy()  # which is quicker than making one
        hasher.update(word.encode())
        hashes += hasher.digest()
    bits = numpy.unpackbits(numpy.frombuffer(hashes, numpy.uint8)).reshape(-1, BITS)
    # Whole numbers, so that the sums are the same on every machine.
    votes = numpy.rint(numpy.multiply(100, weights)).astype(numpy.int64)
    in_favour = numpy.einsum("w,wb->b", votes, bits)
    return int.from_bytes(numpy.packbits(2 * in_favour > votes.sum()).tobytes())


def distance(one: int, other: int) -> int:
    return (one ^ other).bit_count()


def is_near(one: int, other: int) -> bool:
    return distance(one, other) <= MAX_DIFFERING_BITS


def similarity(one: int, other: int) -> float:
    return 1 - distance(one, other) / BITS
