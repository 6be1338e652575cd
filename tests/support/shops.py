"""Builds the pages of a shop that sells a kettle."""

import json

from lexicon_pipelines import extract_products

URL = "https://shop.test/kettle"
BUY = "<button>Add to cart</button>"


def json_ld(data):
    return f'<script type="application/ld+json">{data if isinstance(data, str) else json.dumps(data)}</script>'


def tags(properties):
    return "".join(f'<meta property="{name}" content="{value}">' for name, value in properties.items())


def offer(price, **properties):
    return {"@type": "Offer", "price": price, "priceCurrency": "EUR", **properties}


def product(name="Copper kettle", **properties):
    return {"@context": "https://schema.org", "@type": "Product", "name": name, **properties}


def shop_page(body="", *, head="", above="", heading="Copper kettle", lang="en"):
    return (
        f'<!doctype html><html lang="{lang}"><head><meta charset="utf-8"><title>{heading} | Hearth</title>{head}</head>'
        f"<body>{above}<main><h1>{heading}</h1>{body}</main></body></html>"
    ).encode()


def products_of(body="", *, url=URL, **page):
    return extract_products(shop_page(body, **page), url)


def columns(rows, *names):
    return [tuple(getattr(row, name) for name in names) for row in rows]
