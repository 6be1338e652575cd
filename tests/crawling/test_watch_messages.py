import pytest

from lexicon_pipelines.base.escaping import for_chat
from lexicon_pipelines.crawling.watch_messages import summary


def row(path="/p", kind="changed", **values):
    empty = dict.fromkeys(("field", "item", "old", "new", "diff"))
    return empty | {"url": f"https://shop.example{path}", "kind": kind, **values}


def test_the_summary_names_the_first_changes():
    diff = "--- a\n+++ b\n@@ -1 +1 @@\n-Returns within 30 days.\n+Returns within 14 days.\n@@ -9 +9 @@\n-a\n+b"
    changes = [
        row("/p/kettle", field="product.price", item="K1", old="39.9", new="34.9"),
        row("/terms", field="text", diff=diff),
        row("/caf%C3%A9", "new"),
        row(kind="reextracted", field="fields.stock", new="4"),
        row(field="description", old="word " * 30 + "before", new="word " * 30 + "after"),
        *[row(kind="gone")] * 12,
    ]
    assert summary("prices", "shop.example", changes).splitlines() == [
        "prices: 17 changes on shop.example",
        "• K1 (/p/kettle), price: 39.9 → 34.9",
        "• /terms, text: Returns within 30 days. → Returns within 14 days.",
        "• /café is new",
        "• /p, stock: (none) → 4 (reextracted)",
        "• /p, description: …word word word word before → …word word word word after",
        "and 12 more",
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<!channel> <@U1> <users/all>", "‹!channel› ‹＠U1› ‹users/all›"),
        ("@everyone @here #general ~town", "＠everyone ＠here ＃general ∼town"),
        ("[a](b) <https://x.example|label>", "⟦a⟧(b) ‹https∶//x․example∣label›"),
        ("www.x.com 163.com x。com a@b.example", "www․x․com 163․com x․com a＠b․example"),
        ("tel:123 mailto:a 10.0.0.1 \\\\host", "tel∶123 mailto∶a 10․0.0.1 ⧵⧵host"),
        ("&lt;!here&gt; &#64;all", "＆lt;!here＆gt; ＆＃64;all"),
        ("`a` ```b *c*", "ˋaˋ ˋˋˋb ∗c∗"),
        ("a\n# b\r\u2028c\u202e\x1b x.\u200bcom", "a # b c x․com"),
        (
            "Tea & cake: 1.299,00 € at 12:30. SKU_1... 新品。价格",
            "Tea & cake: 1.299,00 € at 12:30. SKU_1... 新品。价格",
        ),
    ],
)
def test_text_is_no_mention_and_no_link(text, shown):
    assert for_chat(text) == shown


def test_every_part_from_a_page_is_escaped_and_short():
    text = "<!here>\n" * 100
    changes = [row("/%3C!here%3E%0A" * 50, field=f"fields.{text}", item=text, old=f"a{text}", new=text)] * 500
    shown = summary("w" * 100, "shop.example", changes)
    assert ("<" in shown, shown.count("\n"), len(shown) <= 2000) == (False, 6, True)
