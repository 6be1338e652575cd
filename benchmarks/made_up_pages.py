"""Pages like those of a news site: about 150 kB each, of which the article is a small part."""

import json
import random
from functools import cache
from itertools import accumulate

PAGE_COUNT = 200  # different ones, which a site repeats

_COMMON_WORDS = [
    "the",
    "of",
    "and",
    "to",
    "in",
    "that",
    "is",
    "for",
    "it",
    "with",
    "as",
    "was",
    "on",
    "by",
    "at",
    "from",
    "this",
    "are",
    "have",
    "but",
]


@cache
def _vocabulary():
    """Return words and their cumulative weights. As in a language, a few words are most of a text."""
    chance = random.Random(0)
    syllables = [consonant + vowel for consonant in "bcdfghlmnprstv" for vowel in "aeiou"]
    words = _COMMON_WORDS + ["".join(chance.choices(syllables, k=chance.randint(2, 4))) for _ in range(5000)]
    return words, list(accumulate(1 / rank for rank in range(3, len(words) + 3)))


class Article:
    """The same number always gives the same page. Every address in it is a path on its own site."""

    def __init__(self, number):
        self._chance = random.Random(number % PAGE_COUNT)
        self.title = self._words(9).capitalize()
        self.opening = self._sentence(30)  # of the main text

    def html(self):
        pick = self._chance.randint
        author = f"{self._name().title()} {self._name().title()}"
        day = f"2024-{pick(1, 12):02}-{pick(1, 28):02}"
        return f"""<!doctype html>
<html lang="en">
<head>{self._head(author, f"{day}T12:00:00Z")}</head>
<body class="page page--article">
<div class="consent-banner" role="dialog"><p>{self._sentence(35)}</p><button type="button">Accept</button></div>
<header class="site-header"><nav aria-label="Sections">{self._repeat(self._menu, 6, 18)}</nav></header>
<div class="layout"><main id="content">
<article class="story">
  <header class="story__header">
    <h1 class="story__headline">{self.title}</h1>
    <div class="byline">By <a rel="author" href="/people/{self._name()}">{author}</a>
    <time datetime="{day}T12:00:00Z">{day}</time></div>
    <ul class="share-tools">{self._repeat(lambda: f"<li><button>{self._icon()}</button></li>", 3, 6)}</ul>
  </header>
  <div class="story__body"><p>{self.opening}</p>{self._repeat(self._section, 2, 6)}</div>
</article>
<section class="related-stories"><h2>More stories</h2>{self._repeat(self._teaser, 10, 46)}</section>
</main>
<aside class="sidebar">{self._repeat(self._teaser, 6, 22)}</aside></div>
<footer class="site-footer">{self._repeat(self._menu, 4, 10)}<p>© 2024 Made up</p></footer>
<script id="state" type="application/json">{json.dumps([self._record() for _ in range(pick(20, 100))])}</script>
</body>
</html>"""

    def _head(self, author, published):
        summary = self._sentence(22)
        data = {"@context": "https://schema.org", "@type": "NewsArticle", "headline": self.title}
        data |= {"author": {"@type": "Person", "name": author}, "datePublished": published}
        return f"""
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{self.title} | Made up</title>
<meta name="description" content="{summary}">
<meta name="author" content="{author}">
<meta property="og:title" content="{self.title}">
<meta property="og:site_name" content="Made up">
<meta property="og:image" content="/images/{self._name()}.jpg">
<meta property="article:published_time" content="{published}">
{self._repeat(lambda: f'<link rel="preload" as="script" href="/static/{self._hex()}.js">', 8, 25)}
<script type="application/ld+json">{json.dumps(data)}</script>
<style>{self._repeat(self._style_rule, 60, 300)}</style>
<script>{self._repeat(self._function, 50, 250)}</script>
"""

    def _section(self):
        def paragraph():
            link = f'<a href="{self._path()}">{self._words(3)}</a>'
            return f"<p>{self._sentence(24)} {self._sentence(18)} See {link} and <em>{self._words(2)}</em>.</p>"

        figure = f"<figure>{self._image()}<figcaption>{self._sentence(10)}</figcaption></figure>"
        points = self._repeat(lambda: f"<li>{self._sentence(9)}</li>", 2, 5)
        extra = self._chance.choice([figure, f"<ul>{points}</ul>", '<div class="ad-slot">Advertisement</div>'])
        return f"<h2>{self._words(5).capitalize()}</h2>{self._repeat(paragraph, 3, 8)}{extra}"

    def _menu(self):
        def item():
            link = f'<a class="menu__link" href="{self._path()}">{self._words(2)}</a>'
            return f'        <li class="menu__item menu__item--level-2">{link}</li>'

        button = f'<button aria-expanded="false">{self._name()}{self._icon()}</button>'
        return f'<div class="menu menu--{self._name()}">{button}<ul>{self._repeat(item, 10, 32)}</ul></div>'

    def _teaser(self):
        return f"""<div class="card css-{self._hex()}" data-id="{self._hex()}">
  <div class="card__media">{self._image()}</div>
  <div class="card__text"><span class="card__topic">{self._name()}</span>
    <h3 class="card__title"><a href="{self._path()}">{self._words(8).capitalize()}</a></h3>
    <p class="card__summary">{self._sentence(16)}</p></div>
</div>"""

    def _image(self):
        file = f"/images/{self._hex()}"
        sizes = ", ".join(f"{file}-{width}.webp {width}w" for width in (320, 640, 960, 1280))
        return f'<picture><source srcset="{sizes}"><img src="{file}.jpg" alt="{self._words(5)}"></picture>'

    def _icon(self):
        outline = "l".join(f"{self._chance.uniform(-9, 9):.2f} {self._chance.uniform(-9, 9):.2f}" for _ in range(24))
        return f'<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="M{outline}z"/></svg>'

    def _style_rule(self):
        return f".css-{self._hex()}>a{{display:flex;margin:0 {self._chance.randint(1, 40)}px;color:#{self._hex()}}}"

    def _function(self):
        name = self._name()
        return f'function {name}(e,t){{for(var n=0;n<e.length;n++)if(e[n].{self._name()})return t("{self._hex()}")}}'

    def _record(self):
        return {"id": self._hex(), "path": self._path(), "headline": self._words(9), "summary": self._sentence(40)}

    def _repeat(self, make, least, most):
        return "\n".join(make() for _ in range(self._chance.randint(least, most)))

    def _sentence(self, words):
        return f"{self._words(words // 2).capitalize()}, {self._words(words // 2)}."

    def _words(self, count):
        words, weights = _vocabulary()
        return " ".join(self._chance.choices(words, cum_weights=weights, k=count))

    def _name(self):
        return self._chance.choice(_vocabulary()[0][len(_COMMON_WORDS) : 500])

    def _path(self):
        return f"/{self._name()}/{self._words(4).replace(' ', '-')}"

    def _hex(self):
        return self._chance.randbytes(3).hex()
