import pytest

from lexicon_pipelines.extract.tokens import count_words, split_lines


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Die Blätter fallen, früh.", 4),
        ("हिन्दी भारत की भाषा है", 5),
        ("오늘 날씨가 좋습니다", 3),
        ("我们 喜欢 学习 中文 因为 非常 有趣".replace(" ", ""), 7),
        ("私 は 毎朝 図書館 で 新聞 を 読みます".replace(" ", ""), 8),
        ("ฉัน ชอบ กิน ข้าว ผัด ที่ ร้าน นี้ มาก".replace(" ", ""), 9),
    ],
)
def test_words_are_counted_in_every_script(text, words):
    assert count_words(text) == pytest.approx(words, rel=0.2)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("", [[]]),
        ("Früh, 12 Uhr!\n\n«so» 🐝\ud800\U0010ffff", [["Früh", "12", "Uhr"], [], ["so"]]),
        ("用Python写コード。", [["用", "Python", "写", "コ", "ー", "ド"]]),
        ("เวลาไป ok", [["เว", "ลา", "ไป", "ok"]]),
        ("\ufe0fsale \uff21", [["\ufe0fsale", "\uff21"]]),
        ("भाषा है", [["भाषा", "है"]]),
    ],
)
def test_lines_are_split_into_words_and_pieces(text, lines):
    assert split_lines(text) == lines


def test_only_letters_and_digits_make_words_and_one_ideograph_is_one():
    assert [count_words(text) for text in ("", "| - | \u0301 *", "蜂", "2 bees\nfly")] == [0, 0, 1, 3]
