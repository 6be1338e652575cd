import hashlib
import random

import pytest

from lexicon_pipelines.extract import simhash
from lexicon_pipelines.extract.similarity import are_duplicates, fingerprint, words_without_dates
from tests.support.articles import paragraphs

TEXT = "\n".join(paragraphs("frost"))
ALPHABETS = {
    "Chinese": [chr(0x4E00 + 7 * number) for number in range(300)],
    "Japanese": [chr(code) for code in range(0x3042, 0x3090)],
    "Thai": [chr(code) + vowel for code in range(0x0E01, 0x0E20) for vowel in ("า", "ี", "ุ่")],
}


def hash_of(word):
    return int.from_bytes(hashlib.blake2b(word.encode(), digest_size=8).digest())


def test_each_bit_is_the_weighted_vote_of_the_words():
    a, b, c = map(hash_of, "abc")
    assert simhash.simhash("abc", [1, 1, 1]) == a & b | a & c | b & c
    assert simhash.simhash("abc", [1, 2.5, 1]) == b


def test_three_differing_bits_are_the_most_above_95_percent():
    assert (simhash.is_near(0, 0b111), simhash.similarity(0, 0b111)) == (True, 0.953125)
    assert (simhash.is_near(0, 0b1111), simhash.similarity(0, 0b1111)) == (False, 0.9375)


@pytest.mark.parametrize(
    "date",
    [
        "2024-03-05",
        "2024-03-05T09:30:00.123+01:00",
        "3/5/24 9:30 PM EST",
        "Updated Tuesday, March 5th, 2024 at 9:30 a.m.",
        "Tue, 05 Mar 2024 09:30:00 GMT",
        "5. 3. 2024",
        "٢٠٢٤/٣/٥",
        "3 hours ago",
        "Dienstag, den 5. März 2024 um 9.30 Uhr",
        "vor 12 Minuten",
        "le 1er août 2023 à 14h30",
        "il y a 2 jours",
        "5 de marzo de 2024",
        "5 marca 2024 r.",
        "5 марта 2024 года в 09:30",
        "٥ مارس ٢٠٢٤",
        "5 मार्च 2024",
        "ngày 5 tháng 3 năm 2024",
        "2024年3月5日 星期二 下午3时20分",
        "令和６年３月５日（火）",
        "3小时前",
        "2024년 3월 5일 오후 3시",
        "วันอังคารที่ 5 มีนาคม 2567 เวลา 09.30 น.",
        "5 มี.ค. 2567",
    ],
)
def test_dates_and_times_are_left_out(date):
    assert words_without_dates(f"Frost came {date} early") == ["frost", "came", "early"]


@pytest.mark.parametrize("text", ["you may march on a second day", "prices rose 12 to 340 from 7", "version 3 14 159"])
def test_other_numbers_and_words_stay(text):
    assert words_without_dates(text) == text.split()


def test_the_figures_beside_a_date_stay():
    assert words_without_dates("2024-03-05 17 23 2024-03-06 19 40") == ["17", "23", "19", "40"]


def test_a_text_needs_fifty_words_besides_its_dates():
    assert fingerprint(paragraphs("frost", 49)[0] + " 5 March 2024") is None
    assert fingerprint(paragraphs("frost", 50)[0]) is not None


def test_case_spacing_dates_and_short_labels_do_not_move_the_fingerprint():
    copy = f"Share this article\n5 March 2024\n{TEXT.upper().replace(' ', '  ').replace('A', 'A' + chr(0xAD))}"
    assert fingerprint(copy) == fingerprint(TEXT)
    assert are_duplicates(copy, TEXT)


def test_texts_of_short_lines_are_told_apart_by_those():
    one, other = ("\n".join([paragraphs("terms", 20)[0], *" ".join(paragraphs(topic)).split()]) for topic in "ab")
    assert not simhash.is_near(fingerprint(one), fingerprint(other))


@pytest.mark.parametrize("alphabet", ALPHABETS.values(), ids=ALPHABETS)
def test_copies_are_recognised_in_scripts_without_spaces(alphabet):
    one, other = ("".join(random.Random(seed).choices(alphabet, k=2000)) for seed in (1, 2))
    copy = one[:900] + alphabet[0] + one[900:]
    assert simhash.is_near(fingerprint(one), fingerprint(copy))
    assert are_duplicates(one, copy)
    assert simhash.distance(fingerprint(one), fingerprint(other)) > 10
    assert fingerprint(one[:60]) is None


def test_the_same_words_in_another_order_are_no_copy():
    backwards = " ".join(reversed(TEXT.split()))
    assert fingerprint(backwards) == fingerprint(TEXT)
    assert not are_duplicates(backwards, TEXT)
