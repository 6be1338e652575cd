from pathlib import Path

import pytest

from benchmarks import race
from benchmarks.__main__ import BENCHMARKS
from benchmarks.crawls import Run
from benchmarks.made_up_pages import Article
from lexicon_pipelines import extract_content, extract_metadata
from tests.support.installation import PROJECT

ORIGIN = "http://127.0.0.1:1"
SEEN = {"pages": 2, "fastest_rate": 5, "cpu_seconds": 0.1}


def row(number):
    article, url = Article(number), f"{ORIGIN}/p/{number}"
    html = article.html()
    return {"url": url, "title": extract_metadata(html, url).title, "text": extract_content(html, url).text}


@pytest.mark.parametrize(
    ("wrong_row", "wrong_figures", "fault"),
    [
        ({}, {}, None),
        ({"url": f"{ORIGIN}/p/0"}, {}, "not one for each"),
        ({"title": "Made up"}, {}, "has the title 'Made up'"),
        ({"text": None}, {}, "lacks the article's first paragraph"),
        ({}, {"pages": 1}, "requested only 1"),
        ({}, {"fastest_rate": 6}, "6.0 requests a second"),
        ({}, {"cpu_seconds": 0.9}, "server was too busy"),
    ],
)
def test_a_run_counts_only_if_it_did_the_whole_job_by_the_rules(wrong_row, wrong_figures, fault):
    rules, run = race.Race(2, per_second=5, content=True), Run(1, 1, 100, "")
    found = race.fault_of(rules, [ORIGIN], run, [row(0), row(1) | wrong_row], SEEN | wrong_figures)
    assert fault in found if fault else found is None


def test_a_race_without_scrapy_says_how_to_install_it(tmp_path):
    with pytest.raises(SystemExit, match="run `make race`"):
        race.one_site("--scrapy-python", str(tmp_path / "python"))


def test_every_module_with_a_main_is_a_benchmark():
    files = Path(PROJECT, "benchmarks").glob("[a-z]*.py")
    with_main = {file.stem for file in files if "\ndef main(" in file.read_text()}
    assert with_main <= {target.partition(":")[0] for target in BENCHMARKS.values()}
