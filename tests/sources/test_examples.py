import re
from pathlib import Path

import pytest

from lexicon_pipelines import read_pages
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples" / "workflows"


@pytest.mark.usefixtures("chromium")
def test_the_examples_run_on_the_sample_site(lexicon):
    serving = lexicon.start("demo", "--serve", "--port", 0)
    origin = until(lambda: re.search(r"http://[\d.:]+\d", serving.stderr))[0]

    def fields_after(example, *more):
        command = lexicon.run("run", EXAMPLES / example, "--seed", origin, *more)
        frame = read_pages(origin)
        return dict(zip(frame["url"].str.removeprefix(origin), frame["fields"], strict=True)), command

    rows, command = fields_after("api.yaml", "--var", "at_least=5", "--var", "typo=1")
    assert rows == {"/shop/trowel.html": {"in_stock": "12"}}
    assert "warning: no step reads the variable typo" in command.stderr
    assert fields_after("listing.yaml")[0]["/journal/kompost.html"] == {"teaser": "A guest post, in German."}
    assert fields_after("browser.yaml")[0]["/shop/trowel.html"] == {"price": "14.50"}

    wrong = lexicon.run("run", EXAMPLES / "api.yaml", "--seed", origin, "--var", "at_least=many", status=2)
    assert wrong.stderr == "error: the variable at_least: 'many' is not of the type integer\n"
