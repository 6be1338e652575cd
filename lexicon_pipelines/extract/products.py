"""Finds a page's own product."""

from dataclasses import dataclass

import orjson

from lexicon_pipelines.extract.page import Page


@dataclass(frozen=True)
class Product:
    """Describes one variant or offer of a page's product."""

    url: str
    name: str | None = None
    sku: str | None = None
    gtin: str | None = None
    brand: str | None = None
    price: float | None = None
    list_price: float | None = None
    currency: str | None = None
    availability: str | None = None
    image_url: str | None = None
    source: str | None = None


def find_products(page: Page) -> list[Product]:
    products = []
    for item in map(orjson.loads, page.css('script[type="application/ld+json"]::text').getall()):
        if item.get("@type") == "Product":
            offer = item["offers"]
            price, availability = float(offer["price"]), offer.get("availability", "").rpartition("/")[2] or None
            known = {"name": item.get("name"), "sku": item.get("sku"), "currency": offer.get("priceCurrency")}
            products.append(Product(page.url, price=price, availability=availability, source="json-ld", **known))
    return products
