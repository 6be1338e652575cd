"""Saves real pages and changed copies of them to a new store, and fails when the wrong ones are linked.

Takes a folder with `labels.jsonl` and the gzipped pages that it names. Nothing is fetched.
"""

import gzip
import json
import random
import re
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import lxml.html

sys.path.insert(0, str(Path(__file__).parent.parent))

from lexicon_pipelines.base.charsets import to_utf8
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.extract.content import text_values
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.store.database import Database
from tests.support.stored_sites import StoredSite

IN_UTF8 = {"content-type": "text/html; charset=utf-8"}  # whatever the page declares
LEAST_SHARE_LINKED = 0.95

MONTHS = [
    "January February March April May June July August September October November December",
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada grudnia",
]
YEAR_OF = {month: year.split() for year in MONTHS for month in year.split()}
MONTH = "|".join(YEAR_OF)
DATE = re.compile(
    rf"\b(?:\d\d?\.? (?:de )?(?:{MONTH})(?: de)? \d{{4}}|(?:{MONTH}) \d\d?, \d{{4}}"
    r"|\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d?:\d\d)\b"
)
DATELINES = ["Updated %A, %B %d, %Y at %I:%M %p", "Stand: %d.%m.%Y, %H:%M Uhr", "%Y-%m-%d %H:%M", "%M minutes ago"]
AD_MARKS = ['class="ad"', 'class="advertisement"', 'class="ad-slot wide"', 'id="div-gpt-ad-17"', 'class="sponsored"']
PRODUCTS = ["garden furniture", "running shoes", "car insurance", "city breaks", "kitchen knives", "language courses"]
SECTIONS = ["Home", "World", "Sport", "Culture", "Science", "Travel", "Jobs", "Podcasts", "Weather", "Contact", "Shop"]


def other_date(date, chance):
    def other_number(number):
        return str(chance.randint(2001, 2024)) if len(number[0]) == 4 else str(chance.randint(10, 12))

    return re.sub(MONTH, lambda month: chance.choice(YEAR_OF[month[0]]), re.sub(r"\d+", other_number, date))


def ad(chance):
    offer = (
        f"Save {chance.randint(10, 70)}% on {chance.choice(PRODUCTS)} this week only, with free delivery and returns."
    )
    return f'<div {chance.choice(AD_MARKS)}><p>{offer} <a href="/offer">Order now</a></p></div>'


def menu(tag, chance):
    links = "".join(f'<li><a href="/{name}">{name}</a></li>' for name in chance.sample(SECTIONS, 7))
    return f"<{tag}><ul>{links}</ul></{tag}>"


def changed_copy(html, chance):
    """With every date another, a dateline and three ads among the paragraphs, and other menus and footers."""
    page = lxml.html.document_fromstring(html, lxml.html.HTMLParser(encoding="utf-8"))
    body, element = page.body, lxml.html.fragment_fromstring
    for node in body.iter():
        for part in ("text", "tail"):
            if (text := getattr(node, part)) and DATE.search(text):
                text = DATE.sub(lambda date: other_date(date[0], chance), text)
                setattr(node, part, re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text))
    for navigation in body.xpath(".//nav"):
        navigation.addprevious(element(menu("nav", chance)))
        navigation.drop_tree()
    body.insert(0, element(menu("nav", chance)))
    body.append(element(menu("footer", chance)))
    body.insert(1, element(ad(chance)))
    paragraphs = [each for each in body.iter("p") if len(each.text_content()) > 150]
    for paragraph in chance.sample(paragraphs, min(3, len(paragraphs))):
        paragraph.addprevious(element(ad(chance)))
    if paragraphs:
        moment = datetime.fromisoformat("2024-01-01") + timedelta(minutes=chance.randrange(500_000))
        paragraphs[0].addprevious(element(f"<p>{moment.strftime(chance.choice(DATELINES))}</p>"))
    return lxml.html.tostring(page, encoding="utf-8")


def main(folder):
    originals, copies = {}, {}
    for label in map(json.loads, (folder / "labels.jsonl").read_text().splitlines()):
        name = label["file"]
        html = to_utf8(gzip.decompress((folder / name).read_bytes()))
        originals[name] = text_values(Page(html, label["url"], IN_UTF8))["text"]
        copies[name] = text_values(Page(changed_copy(html, random.Random(name)), label["url"], IN_UTF8))["text"]

    with tempfile.TemporaryDirectory() as home, Database.open(Environment(home=Path(home))) as database:
        first, second = StoredSite(database, "first.test"), StoredSite(database, "second.test")
        first.crawl(originals)
        second.crawl(copies)
        links = {site.url(name): (name, link) for site in (first, second) for name, link in site.originals().items()}

    wrong = {url: link for url, (name, link) in links.items() if link and links[link][0] != name}
    long_enough = [name for name, text in originals.items() if text and text.fingerprint is not None]
    missed = [name for name in long_enough if links[second.url(name)][1] != first.url(name)]
    linked = len(long_enough) - len(missed)
    share = linked / len(long_enough)
    print(f"different articles linked: {len(wrong)} among {len(originals)} pages and their copies", *wrong.items())
    print(f"copies linked: {linked} of the {len(long_enough)} with 50 words or more ({share:.1%}); missed:", *missed)
    return int(bool(wrong) or share < LEAST_SHARE_LINKED)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
