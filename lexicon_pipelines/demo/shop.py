"""Makes up a small seed shop, with the faults that a site gathers over the years. A comment marks each."""

from dataclasses import dataclass, replace

Answer = tuple[int, dict[str, str], str]  # status, headers and body


@dataclass(frozen=True)
class _Page:
    title: str
    description: str | None
    body: str = ""
    head: str = ""

    def html(self) -> str:
        """Return the page. Its footer links to /delivery, which is gone."""
        description = f'<meta name="description" content="{self.description}">' if self.description else ""
        return f"""<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><title>{self.title} | Sample Seeds</title>{description}{self.head}</head>
<body>
<nav><a href="/">Home</a> <a href="/seeds/">Seeds</a> <a href="/guides/">Guides</a></nav>
<main><h1>{self.title}</h1><p>{self.description or ""}</p>{self.body}</main>
<footer><a href="/delivery">Delivery</a> <a href="/contact">Contact</a></footer>
</body>
</html>"""


def _links(pages: dict[str, _Page]) -> str:
    return "".join(f'<p><a href="{path}">{page.title}</a></p>' for path, page in pages.items())


def _photo(name: str) -> str:
    return f'<img src="/photos/{name}.svg" alt="A packet of {name} seed">'


_SEEDS = {
    "/seeds/beetroot": _Page("Beetroot", "Round, sweet and slow to bolt.", _photo("beetroot")),
    "/seeds/broad-bean": _Page("Broad bean", "Hardy enough to sow in November.", _photo("bean")),
    "/seeds/carrot": _Page("Carrot", "Short roots for stony ground.", '<a href="/guides/sowing#depth">How deep?</a>'),
    "/seeds/chard": _Page("Chard", "Stems in five colours, well into winter.", _photo("chard")),
    "/seeds/kale": _Page("Kale", None),  # no description
    "/seeds/leek": _Page(
        "Leek",
        "Stands through the frost until March.",
        head='<script type="application/ld+json">{"@type": "Product", "name": "Leek, 12" shank"}</script>',  # a stray "
    ),
    "/seeds/pea": _Page("Pea", "Climbs to two metres.", '<a href="/guides/sowing#mice">Mice</a>'),  # no such anchor
    "/seeds/radish": _Page("Radish", "Ready four weeks after sowing."),
    "/seeds/tomato-cherry": _Page("Tomato", "Small fruit for a pot on the windowsill."),
    "/seeds/tomato-plum": _Page("Tomato", "Firm flesh for sauces."),  # the same title
}
_GUIDES = {
    "/guides/sowing": _Page("Sowing", "When, where and how deep.", '<h2 id="depth">Depth</h2><p>Twice its size.</p>'),
    "/guides/watering": _Page("Watering", "Seldom, and thoroughly.", '<a href="/blog/mulch">Mulch</a>'),  # two moves
    "/guides/mulching": _Page("Mulching", "Keep weeds down and water in.", '<a href="/guides/compost">Compost</a>'),
}
_PAGES = {
    "/": _Page("Vegetable seed by post", "A made-up shop, for trying Lexicon's audit."),
    "/seeds/": _Page("Seeds", "All that we have this season.", _links(_SEEDS)),
    "/guides/": _Page("Guides", "From the packet to the plate.", _links(_GUIDES)),
    "/guides/compost": _Page("Compost", "Three bins and a year."),
    "/contact": _Page("Contact", "Write to the potting shed."),
    "/spring-sale": _Page("Spring sale", "Three packets for the price of two."),  # nothing links to it any more
    **_SEEDS,
    **_GUIDES,
}
_BEFORE_THE_UPDATE = {
    "/contact": replace(_PAGES["/contact"], body='<a href="/opening-hours">Opening hours</a>'),  # no such page
    "/seeds/radish": replace(_PAGES["/seeds/radish"], description=None),
}
_AFTER_THE_UPDATE = {
    "/seeds/chard": replace(_PAGES["/seeds/chard"], body=_photo("rainbow-chard")),  # never uploaded
    "/guides/sowing": replace(_PAGES["/guides/sowing"], head='<meta name="robots" content="noindex">'),  # from staging
}
_REDIRECTS = {"/blog/mulch": "/guides/mulch", "/guides/mulch": "/guides/mulching"}
_PHOTOS = ("/photos/beetroot.svg", "/photos/bean.svg", "/photos/chard.svg")
_PHOTO = '<svg xmlns="http://www.w3.org/2000/svg" width="60" height="80"><path d="M0 0h60v80H0z" fill="green"/></svg>'
# The sitemap lacks the newest guide, and lists what is no longer sold.
_LISTED = sorted({*_PAGES, "/seeds/parsnip"} - {"/guides/compost"})


@dataclass
class Shop:
    is_updated: bool = True  # the update mends two faults, and brings two

    def answer(self, origin: str, path: str) -> Answer:
        if page := (_PAGES | (_AFTER_THE_UPDATE if self.is_updated else _BEFORE_THE_UPDATE)).get(path):
            return 200, {"Content-Type": "text/html; charset=utf-8"}, page.html()
        if path in _REDIRECTS:
            return 301, {"Location": _REDIRECTS[path]}, ""
        if path in _PHOTOS:
            return 200, {"Content-Type": "image/svg+xml"}, _PHOTO
        if path == "/robots.txt":
            return 200, {"Content-Type": "text/plain"}, f"Sitemap: {origin}/sitemap.xml\n"
        if path == "/sitemap.xml":
            entries = "".join(f"<url><loc>{origin}{listed}</loc></url>" for listed in _LISTED)
            sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
            return 200, {"Content-Type": "application/xml"}, sitemap
        return 404, {"Content-Type": "text/plain"}, "Not found"
