import os
import subprocess
import sys

from lexicon_pipelines.extract.user_code import object_digest, source_digest

CELL = """
import functools, re
WORDS, PRICE = {"kettle", "stove", "pan", "pot"}, re.compile("[0-9]+")
class Finder:
    def __call__(self, page):
        return [word for word in WORDS if word in {"a", "b", "c"} or PRICE.search(page.html)]
def outer(limit):
    return lambda page, name: {name: Finder()(page)[:limit]}
function = functools.partial(outer(3), name="words")
"""


def digest_of(cell, filename="cell"):
    namespace = {"__name__": "__main__"}
    exec(compile(cell, filename, "exec"), namespace)
    return object_digest(namespace["function"])


def test_a_functions_digest_is_the_same_in_another_cell_and_another_process():
    script = f"{CELL}\nfrom lexicon_pipelines.extract.user_code import object_digest\nprint(object_digest(function))"
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert printed.decode().strip() == digest_of(CELL) == digest_of(f"\n# moved\n{CELL}", "other")


def test_a_functions_digest_covers_what_it_refers_to():
    edits = [("stove", "oven"), ("0-9", "1-9"), ("search", "match"), ("(3)", "(4)"), ('"words"', '"terms"')]
    assert len({digest_of(CELL), *(digest_of(CELL.replace(*edit)) for edit in edits)}) == 6


def test_a_modules_digest_covers_what_it_imports_and_no_comment(tmp_path):
    def after(name, source):
        (tmp_path / name).write_text(source)
        return source_digest("shop.rules", str(tmp_path))

    (tmp_path / "shop").mkdir()
    first = after("shop/rules.py", "def f(page):\n    from .words import A\n    import sibling\n")
    assert after("unrelated.py", "A = 1") == first
    with_words = after("shop/words.py", "A = 1")
    assert after("shop/words.py", "A = (1)  # one") == with_words
    assert len({first, with_words, after("shop/words.py", "A = 22"), after("sibling.py", "B = 1")}) == 4
