from pathlib import Path

from lexicon_pipelines.audit.checks import CHECKS
from lexicon_pipelines.config.audit import CheckName

PAGE = Path(__file__).parents[2] / "docs" / "audit-checks.md"


def test_the_config_knows_the_same_checks():
    assert [check.name for check in CHECKS] == list(CheckName)


def test_the_docs_have_each_check_as_the_list_has_it():
    rows = [
        f"| `{check.name}` | {check.severity} | {check.finds} | {check.related} | {check.why} {check.fix} |"
        for check in CHECKS
    ]
    section = PAGE.read_text().partition("\n## The checks\n")[2].partition("\n## ")[0]
    assert [line for line in section.splitlines() if line.startswith("| `")] == rows
