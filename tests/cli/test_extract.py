import gzip

from tests.support import pdfs
from tests.support.shops import URL, json_ld, offer, product, shop_page
from tests.support.site import Reply, page, redirect

SHOP = page("Trowel | Shop", body='<h1>Trowel</h1><b class="price">14.50</b><i>Ada Smith</i>')


def test_a_url_is_fetched_and_each_field_names_its_source(lexicon, site):
    site["/old"], site["/shop/trowel"] = redirect("/shop/trowel"), SHOP
    lexicon.configure(
        metadata_rules={"^/shop/": {"price": ".price"}}, domains={site.key: {"metadata": {"author": "i"}}}
    )
    fields = lexicon.run("extract", site.url("/old")).json
    assert {name: fields[name]["value"] for name in ("title", "author", "price", "date")} == {
        "title": "Trowel",
        "author": "Ada Smith",
        "price": "14.50",
        "date": None,
    }
    assert fields["author"]["source"].startswith("domain rule")
    assert fields["price"]["source"].startswith("path rule")


def test_a_saved_page_takes_its_rules_from_the_given_url(lexicon, site, tmp_path):
    (tmp_path / "saved.html.gz").write_bytes(gzip.compress(SHOP.body.encode()))
    lexicon.configure(metadata_rules={"^/shop/": {"price": ".price"}})
    assert "price" not in lexicon.run("extract", "saved.html.gz").json
    assert lexicon.run("extract", "saved.html.gz", "--url", site.url("/shop/x")).json["price"]["value"] == "14.50"
    assert site.requests == []


def test_a_rule_with_a_type_shows_its_value(lexicon, tmp_path):
    (tmp_path / "saved.html").write_text(SHOP.body)
    lexicon.configure({"metadata": {"price": {"selector": ["i", ".price"], "type": "number"}}})
    assert lexicon.run("extract", "saved.html").json["price"] == {"value": "14.5", "source": "domain rule: .price"}


def test_products_and_structured_data_are_shown_without_a_setting(lexicon, tmp_path):
    data = product(sku="K1", offers=offer("1.299,00"))
    (tmp_path / "saved.html").write_bytes(shop_page(head=json_ld(data)))
    fields = lexicon.run("extract", "saved.html", "--url", URL).json
    [row] = fields["products"]["value"]
    assert (row["url"], row["sku"], row["price"], fields["products"]["source"]) == (URL, "K1", 1299, "json-ld")
    assert fields["structured_data"] == {"value": [data], "source": "schema.org"}


def test_what_is_no_page_is_named(lexicon, site):
    site["/report"] = Reply(b"PK", content_type="application/zip")
    assert "no such file" in lexicon.run("extract", "absent.html", status=2).stderr
    assert "HTTP 404" in lexicon.run("extract", site.url("/absent"), status=1).stderr
    assert "application/zip" in lexicon.run("extract", site.url("/report"), status=1).stderr


def test_a_field_that_nothing_matches_is_null(lexicon, tmp_path):
    (tmp_path / "saved.html").write_text(SHOP.body)
    lexicon.configure({"metadata": {"stock": ".stock", "price": "body\xa0.price", "title": ".absent"}})
    fields = lexicon.run("extract", "saved.html").json
    assert (fields["price"]["value"], fields["title"]["value"]) == ("14.50", "Trowel")
    for name in ("stock", "social_title", "image_url", "section", "tags", "modified_at", "products", "structured_data"):
        assert fields[name] == {"value": None, "source": None}
    assert "site_name" in fields


def test_a_wall_is_shown_as_it_is(lexicon, site):
    site["/story"] = page("Just a moment...", body="<script>_cf_chl_opt = {}</script>")
    assert lexicon.run("extract", site.url("/story")).json["title"]["value"] == "Just a moment..."


def test_the_main_content_is_printed_as_markdown_or_text(lexicon, site):
    body = '<p>Elsewhere</p><div id=own><h2>Care</h2><p>Oil <a href="oil">it</a>.\x1b[2J</p><p class=ad>Buy</p></div>'
    site["/shop/trowel"] = page("Trowel", body=body)
    lexicon.configure({"content_selector": "#own", "content_exclude": [".ad"]})
    markdown, text = (
        lexicon.run("extract", site.url("/shop/trowel"), "--format", name).stdout for name in ("markdown", "text")
    )
    assert markdown.startswith(f"## Care\n\nOil [it]({site.url('/shop/oil')}).")
    assert text.startswith("Care\nOil it.")
    assert not any(unwanted in markdown + text for unwanted in ("Elsewhere", "Buy", "\x1b"))


def test_a_pdf_is_printed_and_an_empty_page_is_named(lexicon, tmp_path):
    (tmp_path / "report.pdf").write_bytes(pdfs.pdf(pdfs.lines("The harvest was good.")))
    assert lexicon.run("extract", "report.pdf", "--format", "text").stdout == "The harvest was good.\n"
    empty = lexicon.run("extract", "-", "--format", "markdown")
    assert (empty.stdout, empty.stderr) == ("", "The page has no main content.\n")
