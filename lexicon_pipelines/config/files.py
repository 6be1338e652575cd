"""Reads users' text and YAML files. Anything that would be misread is refused, with its line number."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from lexicon_pipelines.base.charsets import decode
from lexicon_pipelines.base.compression import GZIP_MAGIC
from lexicon_pipelines.base.errors import ConfigError

_SAVE_AS_TEXT = "save it as CSV or plain text"
_SIGNATURES = {
    b"PK\x03\x04": f"is a spreadsheet or document (.xlsx, .ods, .docx) or a zip archive; {_SAVE_AS_TEXT}",
    b"\xd0\xcf\x11\xe0": f"is an Excel or Word file (.xls, .doc); {_SAVE_AS_TEXT}",
    b"{\\rtf": f"is rich text (RTF); {_SAVE_AS_TEXT}",
    b"%PDF-": f"is a PDF file; {_SAVE_AS_TEXT}",
    GZIP_MAGIC: "is compressed with gzip; unpack it first",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_LINE_ENDING = re.compile(r"\r+\n|[\r\x85\u2028\u2029]")  # CR CR LF is CR LF written once more in text mode

_YAML_TAG = "tag:yaml.org,2002:"
_QUOTED_OR_BLANK = re.compile(r"""(?<![^\s\[{,])('(?:[^']|'')*'|"(?:[^"\\]|\\.)*")|[\t\xa0]""")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]*[1-9]|\.0)?")  # as JSON would write it back
_FENCE = re.compile(r"```\w*")


class Unquoted(str):
    """This text had no quotes in the file, so it may be meant as a number."""


def read_text(path: Path) -> str:
    return text_of(read_bytes(path), str(path))


def text_of(content: bytes, source: str) -> str:
    """Return a file's text, with "\\n" for line endings and no byte order mark."""
    for signature, problem in _SIGNATURES.items():
        if content.startswith(signature):
            raise ConfigError(f"{source} {problem}")
    try:
        text = "".join(decode(iter([content]), errors="strict"))
    except UnicodeDecodeError as error:
        raise ConfigError(f"{source} is damaged {error.encoding.upper()} text; save it again as UTF-8") from None
    # Files that were joined have byte order marks in the middle. Ctrl-Z is how DOS ended a file.
    text = _LINE_ENDING.sub("\n", text.replace("\ufeff", ""))
    text = re.sub(r"\x1a\n?\Z", "", text.rstrip("\0"))
    control = _CONTROL.search(text)
    if control:
        line = text.count("\n", 0, control.start()) + 1
        raise ConfigError(f"{source} is not a text file: line {line} holds the byte {control[0]!r}; {_SAVE_AS_TEXT}")
    return text


def read_bytes(path: Path, size: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist") from None
    except IsADirectoryError:
        raise ConfigError(f"{path} is a folder; name a file") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None


def read_yaml(file: Path) -> Any:
    """Parse the file, but leave numbers as text: YAML would make 007 a 7, 1.10 a 1.1, and `no` false."""
    return _parse(file, lambda text: yaml.load(text, _Loader))


def read_yaml_documents(file: Path) -> list[Any]:
    return list(_parse(file, lambda text: list(yaml.load_all(text, _Loader))))


def _parse(file: Path, load: Callable[[str], Any]) -> Any:
    text = "\n".join(map(_clean_line, read_text(file).split("\n")))
    try:
        return load(text)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise ConfigError(f"{file}:{line} not valid YAML: {_describe(error)}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{file}: not valid YAML: {str(error).splitlines()[0]}") from None


def _clean_line(line: str) -> str:
    """Fix white space that an editor does not show, and drop the Markdown fence of a pasted example."""
    line = line.rstrip()
    if _FENCE.fullmatch(line):
        return ""
    words = line.lstrip()
    indentation = line.removesuffix(words).replace("\xa0", " ")
    return indentation + _QUOTED_OR_BLANK.sub(lambda match: match[1] or " ", words)


def _describe(error: yaml.MarkedYAMLError) -> str:
    """Describe the error without quoting the line or a word in it, which may be a secret."""
    problem = str(error.problem)
    if "'\\t'" in problem:
        return "a tab; indent with spaces"
    if problem.startswith("but "):
        return f"{error.context}, {problem}"
    if problem.startswith(("found undefined alias", "found undefined tag")):
        return "text that begins with * or ! needs quotes"
    return problem


class _Loader(yaml.SafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        is_unquoted = isinstance(node, yaml.ScalarNode) and not node.style and isinstance(value, str)
        return Unquoted(value) if is_unquoted and _NUMBER.fullmatch(value) else value

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        is_text = kind is yaml.ScalarNode and value.lower() not in ("true", "false", "null", "~", "", "<<")
        return f"{_YAML_TAG}str" if is_text else tag

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if event.tag not in (None, f"{_YAML_TAG}str"):
            raise yaml.MarkedYAMLError(problem="text that begins with ! needs quotes", problem_mark=event.start_mark)
        if not event.style and event.value.startswith(tuple("‘’“”„")):
            raise yaml.MarkedYAMLError(problem="curly quotes; use ' or \"", problem_mark=event.start_mark)
        return super().compose_scalar_node(anchor)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse a repeated key, of which YAML would silently keep the last."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return node
