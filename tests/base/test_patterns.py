import ast
import importlib
import re
from pathlib import Path

import pytest

import lexicon_pipelines
from lexicon_pipelines.base.patterns import lazy_pattern

PACKAGE = Path(lexicon_pipelines.__file__).parent
LAZY = type(lazy_pattern(""))


def modules_that_say(text):
    for file in sorted(PACKAGE.rglob("*.py")):
        if re.search(text, source := file.read_text()):
            name = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
            yield importlib.import_module(name), source


def lazy_patterns_in(value):
    if isinstance(value, LAZY):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from lazy_patterns_in(each)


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


def test_every_lazy_pattern_of_the_package_compiles():
    for module, source in modules_that_say(r"import lazy_pattern"):
        patterns = list(lazy_patterns_in(vars(module)))
        assert len(patterns) >= source.count("lazy_pattern("), f"{module.__name__} has one that is no constant"
        for pattern in patterns:
            assert pattern.flags is not None


def test_no_lazy_pattern_is_given_to_a_function_of_re():
    """Mypy cannot tell, since it takes a lazy pattern for a compiled one."""
    for module, source in modules_that_say(
        r"import lazy_pattern|from lexicon_pipelines\.extract\..* import .*[A-Z]{2}"
    ):
        for call in ast.walk(ast.parse(source)):
            if isinstance(call, ast.Call) and re.fullmatch(r"(re|regex)\.\w+", ast.unparse(call.func)):
                pattern = call.args[0]
                value = vars(module).get(pattern.id) if isinstance(pattern, ast.Name) else None
                assert not isinstance(value, LAZY), f"{module.__name__}: {ast.unparse(call)}"
