import re

import pytest

from lexicon_pipelines.base.patterns import lazy_pattern


def test_a_lazy_pattern_matches_with_its_flags():
    pattern = lazy_pattern(r"(a)b", re.IGNORECASE)
    assert pattern.findall("AB ab") == ["A", "a"]
    assert pattern.sub("", "xAb") == "x"
    assert pattern.groups == 1


def test_a_lazy_pattern_is_not_compiled_until_it_is_used():
    pattern = lazy_pattern("(")
    assert pattern.pattern == "("
    with pytest.raises(re.error):
        pattern.match("")
