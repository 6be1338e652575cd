from decimal import Decimal

import pytest

from lexicon_pipelines.extract.numbers import parse_number

WRITTEN = {
    "1299": [
        "1299",
        "1.299",
        "1,299",
        "1 299 Kč",
        "CHF 1'299.\u2013",
        "1\u2019299",
        "1.299,-",
        "￥１，２９９",
        "١٬٢٩٩",
    ],
    "1299.5": ["1.299,50 €", "$1,299.50", "1299,5", "1 299.50", "1.299.50", "1 299€50", "١٬٢٩٩٫٥", "۱۲۹۹٫۵"],
    "1234567.89": ["1.234.567,89", "1,234,567.89", "1'234'567.89", "12,34,567.89", "1 234 567,89 zł"],
    "129999": ["1,29,999", "₹1,29,999/-"],
    "19": [
        "19,-",
        "19.",
        "19€25€",
        "$19$25",
        "$19 $25",
        "19 € 20 % off",
        "19, 20 or 21",
        "19-25",
        "19 \u2013 25",
        "19 2024",
    ],
    "19.99": [
        "19€99",
        "19€ 99",
        "19 € 99",
        "19 €99",
        "19€,99",
        "19 ,99 €",
        "19, 99 €",
        "$19 .99",
        "$19. 99",
        "19.99 24.99",
    ],
    "499": ["Rs. 499", "Rs.499", "रु.499", "₹.499", "S/.499", "from...499"],
    "0.99": [".99", "$.99", "only .99", "0,99"],
    "0.125": ["0.125", "0,125", ".125"],
    "1234.567": ["1234.567", "1.234,567", "1,234.567"],
    "-5": ["-5", "\u22125", "\u2212 5", "\u20135 °C", "-$5", "$-5", "Change: -5%", "(-5)", "\u200e-\u200e5"],
    "-0.5": ["-.5", "-0,5"],
    "5": ["Price - 5", "- 5", "SKU-5", "Price\u20145", "5-10", "+5", "--5", "Pack of 5 €15"],
}


@pytest.mark.parametrize("expected", WRITTEN)
def test_a_number_is_read_as_shops_write_it(expected):
    assert {text: parse_number(text) for text in WRITTEN[expected]} == dict.fromkeys(
        WRITTEN[expected], Decimal(expected)
    )


@pytest.mark.parametrize("space", " \xa0\u2007\u2009\u202f\u3000")
def test_any_space_separates_thousands(space):
    assert parse_number(f"1{space}299,00{space}€") == 1299


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("1.299", "de", "1299"),
        ("1,299", "de-AT", "1.299"),
        ("1.299 kg", "de_CH", "1.299"),
        ("1.299 kg", "en", "1.299"),
        ("1,299", "en-GB", "1299"),
        ("1,299", "es", "1299"),
        ("1.299", "es", "1299"),
        ("1,299", "es-ES", "1.299"),
        ("1.299", "es-MX", "1.299"),
        ("1.299 €", "en", "1299"),
        ("1.299,-", "en", "1299"),
        ("Rp 149.900", "en", "149900"),
        ("149,900₫", "vi", "149900"),
        ("12.000", "en", "12000"),
        ("1,799 €", "de", "1.799"),
        ("KWD 5.000", None, "5"),
        ("KD 1,250", "en", "1250"),
        ("12,500 DT", "fr", "12.5"),
        ("1.299,00", "en", "1299"),
        ("19.99", "de", "19.99"),
    ],
)
def test_currency_and_language_settle_a_mark_before_three_digits(text, language, expected):
    assert parse_number(text, language) == Decimal(expected)


@pytest.mark.parametrize("text", ["", "Sold out", "-.,€", "m²", "9" * 400, "1" + ",000" * 100_000], ids=len)
def test_a_text_without_an_amount_gives_none(text):
    assert parse_number(text) is None


def test_zero_has_no_sign():
    assert str(parse_number("-0,00")) == "0.00"
