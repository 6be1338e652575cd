import random

import pytest
import turbohtml

from lexicon_pipelines.extract.elements import Sizes


def markup(generator, depth):
    if not depth:
        return "x" * generator.choice([0, 5, 40, 90])
    tag = generator.choice(["div", "div", "section", "span", "p", "pre", "a href=/"])
    inner = "".join(markup(generator, generator.randrange(depth)) for _ in range(4))
    return f"<{tag}>{inner}</{tag.split()[0]}>"


def figures(sizes, root):
    return [(sizes.text[each], sizes.unlinked[each], sizes.prose[each]) for each in root.iter_elements(None, True)]


def test_sizes_count_all_text_that_outside_links_and_prose():
    body = turbohtml.parse(f"<p>{'x' * 70} <a href=/>link</a></p> <div>label</div><pre>ls</pre>").find("body")
    assert figures(Sizes(body), body) == [(81, 77, 72), (74, 70, 70), (4, 0, 0), (5, 5, 0), (2, 2, 2)]


@pytest.mark.parametrize("seed", range(20))
def test_updated_sizes_are_those_of_what_is_left(seed):
    generator = random.Random(seed)
    body = turbohtml.parse(markup(generator, 6) + markup(generator, 6)).find("body")
    sizes = Sizes(body)
    for _ in range(3):
        elements, before = list(body.iter_elements()), sizes.text[body]
        sizes.remove(generator.sample(elements, len(elements) // 8))
        assert sizes.text[body] == before
        assert before - sizes.removed <= Sizes(body).text[body]
        sizes.update()
        assert figures(sizes, body) == figures(Sizes(body), body)
