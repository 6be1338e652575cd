"""Escapes text from pages and users, so that terminals, spreadsheets and chat tools do not run it as commands."""

import re
import unicodedata

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
# Each chat tool has its own markup and its own escapes, but none of them gives these look-alikes a meaning.
_LOOK_ALIKES = str.maketrans("<>[]@`*~|\\&#:.。．｡", "‹›⟦⟧＠ˋ∗∼∣⧵＆＃∶․․․․")
_CHAT_MARKUP = re.compile(
    r"""
    [<>\[\]@`*~|\\]
    | &(?=\#|\w+;)                          # an entity
    | \#(?=\S)                              # a channel
    | (?<!\d):(?=\S) | :(?=[^\s\d])         # a scheme or an emoji, but not 12:30
    | (?<=\S)\.(?=[^\s\d.,)]) | (?<=[^\W\d])\.(?=\d)  # a host name, but not 39.9
    | (?<=[a-zA-Z\d])[。．｡](?=[a-zA-Z\d])
    | \.(?=\d+\.\d+\.\d)                    # an IP address
    """,
    re.VERBOSE,
)


def for_terminal(text: str) -> str:
    """Escape control codes and direction overrides as JSON does, so that JSON stays valid."""
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def for_spreadsheet(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def for_chat(text: str) -> str:
    """Return one line in which a chat tool finds no mention and no link."""
    visible = (each for each in " ".join(text.split()) if unicodedata.category(each) not in ("Cc", "Cf", "Cs"))
    return _CHAT_MARKUP.sub(lambda found: found[0].translate(_LOOK_ALIKES), "".join(visible))
