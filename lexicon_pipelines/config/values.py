"""Defines the types of settings' values, each with its validator."""

import ipaddress
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.cron import check_cron, check_timezone
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.selectors import check_element_selector, check_selector
from lexicon_pipelines.config.files import Unquoted
from lexicon_pipelines.config.targets import parse_target

SWITCH_TAG, LIST_TAG, BLOCK_TAG = "[switch]", "[list]", "[block]"  # pydantic puts them into the location of an error
ENV_REFERENCE = re.compile(r"\$\{ENV\.(\w+)\}")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_MANAGED_HEADERS = frozenset({"accept-encoding", "connection", "content-length", "transfer-encoding"})


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, raw: Any) -> Any:
        """Treat null as empty, since `workers:` with its lines commented out is null in YAML."""
        if raw is None:
            return {}
        if not isinstance(raw, dict):
            return raw
        collections = {name for name, field in cls.model_fields.items() if field.default in ((), {})}
        return {key: value for key, value in raw.items() if not (value is None and key in collections)}


def expand_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: expand(value, "headers") for name, value in headers.items()}


def expand(text: str, setting: str) -> str:
    """Fill in each `${ENV.NAME}`. No message shows a value, since it may be a secret."""

    def look_up(reference: re.Match[str]) -> str:
        value = os.environ.get(reference[1])
        if value is None:
            raise ConfigError(f"`{setting}` needs the environment variable {reference[1]}, which is not set")
        if _CONTROL_CHARACTER.search(value := value.strip()):
            raise ConfigError(f"the variable {reference[1]} cannot be in `{setting}`: it is not one line of UTF-8 text")
        return value

    return ENV_REFERENCE.sub(look_up, text)


def check_pattern(pattern: str) -> str:
    if re.search(r"[\x00-\x08]", pattern):  # in YAML's double quotes, \b is a backspace
        raise ValueError(f"{pattern!r} holds a control character; put it in single quotes")
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return pattern


def _check_target(text: str) -> str:
    try:
        return str(parse_target(text))
    except ConfigError as error:
        raise ValueError(str(error)) from None


def _host_name(text: str) -> str:
    return urls.split(parse_target(_check_target(text)).url).authority


def _check_header_name(name: str) -> str:
    if not re.fullmatch(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+", name):
        raise ValueError("a header's name may hold only letters, digits and hyphens; write `Name: value`")
    if name.lower() in _MANAGED_HEADERS:
        raise ValueError("Lexicon sets this header itself")
    return name.lower()


def _check_header_value(value: str) -> str:
    if _CONTROL_CHARACTER.search(value := value.strip()):
        raise ValueError("a header cannot hold a line break or control character")
    if "${" in ENV_REFERENCE.sub("", value):
        raise ValueError("write a variable as ${ENV.NAME}")
    return value


def _check_network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ValueError(f"{text!r} is not an IP address, or a range such as 10.0.0.0/8") from None


def _check_webhook(url: str) -> str:
    if not url.startswith(("http://", "https://", "${ENV.")):
        raise ValueError("expected an http or https URL, or ${ENV.NAME}")
    return url


def _check_function_name(name: str) -> str:
    module, _, function = name.partition(":")
    if module.endswith(".py") or not all(part.isidentifier() for part in f"{module}.{function}".split(".")):
        raise ValueError(f"{name!r} is not module:function; for `def rating` in shop.py, write 'shop:rating'")
    return name


def _one_or_many(raw: Any) -> Any:
    return [raw] if isinstance(raw, str) else raw


def _as_json(raw: Any) -> Any:
    """Convert a value of any type to JSON data, in which YAML's 20 is a number and '20' is text."""
    try:
        return orjson.loads(orjson.dumps(_with_numbers(raw)))
    except (TypeError, RecursionError) as error:
        raise ValueError(f"cannot be written as JSON: {error}") from None


def _with_numbers(raw: Any) -> Any:
    if isinstance(raw, dict):
        return {str(name): _with_numbers(inner) for name, inner in raw.items()}
    if isinstance(raw, list):
        return [_with_numbers(inner) for inner in raw]
    return orjson.loads(str(raw)) if isinstance(raw, Unquoted) else raw


def _reject_bool(raw: Any) -> Any:
    if isinstance(raw, bool):
        raise ValueError("expected a number, not true or false")
    return raw


JsonValue = Annotated[Any, BeforeValidator(_as_json)]
Number = Annotated[float, BeforeValidator(_reject_bool)]
Whole = Annotated[int, BeforeValidator(_reject_bool)]
Count = Annotated[Whole, Field(ge=1, le=1_000_000)]
Seconds = Annotated[Number, Field(ge=0, le=100 * 365 * 86400)]
Pattern = Annotated[str, AfterValidator(check_pattern)]
Patterns = Annotated[tuple[Pattern, ...], BeforeValidator(_one_or_many)]
Selectors = Annotated[tuple[Annotated[str, AfterValidator(check_selector)], ...], BeforeValidator(_one_or_many)]
ElementSelectors = Annotated[
    tuple[Annotated[str, AfterValidator(check_element_selector)], ...], BeforeValidator(_one_or_many)
]
TargetText = Annotated[str, AfterValidator(_check_target)]
Hosts = Annotated[tuple[Annotated[str, AfterValidator(_host_name)], ...], BeforeValidator(_one_or_many)]
Networks = Annotated[tuple[Annotated[str, AfterValidator(_check_network)], ...], BeforeValidator(_one_or_many)]
ONE_OR_MANY = BeforeValidator(_one_or_many)
Names = Annotated[tuple[str, ...], ONE_OR_MANY]
FunctionNames = Annotated[tuple[Annotated[str, AfterValidator(_check_function_name)], ...], ONE_OR_MANY]
Webhook = Annotated[str, AfterValidator(_check_webhook)]
Cron = Annotated[str, Field(max_length=500), AfterValidator(check_cron)]
TimeZone = Annotated[str, Field(max_length=100), AfterValidator(check_timezone)]
HeaderName = Annotated[str, AfterValidator(_check_header_name)]
HeaderValue = Annotated[str, AfterValidator(_check_header_value)]
