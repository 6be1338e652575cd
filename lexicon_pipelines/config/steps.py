"""Defines the schema of a workflow's variables and steps. docs/workflows.md explains each key."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.selectors import check_selector, to_jmespath
from lexicon_pipelines.config.rules import StepRules, TypedRule, selectors_of
from lexicon_pipelines.config.templates import Reference, as_text, check_condition, check_template, references
from lexicon_pipelines.config.values import Count, HeaderName, JsonValue, Names, Seconds, Section, Whole

LINKS = "links"
CURRENT_PAGE = Reference("pagination", "current_page")
CURSOR = Reference("pagination", "cursor")

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MAX_INTEGER = 2**63 - 1

Template = Annotated[str, Field(max_length=8192), AfterValidator(check_template)]


class VariableType(StrEnum):
    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"


class Variable(Section):
    type: VariableType | None = Field(default=None, description="What its value must be.")
    default: JsonValue = Field(default=None, description="Its value when none is given.")

    @model_validator(mode="before")
    @classmethod
    def _a_value_is_the_default(cls, raw: Any) -> Any:
        return raw if isinstance(raw, dict | Variable) else {"default": raw}

    @model_validator(mode="after")
    def _default_has_the_type(self) -> Self:
        self.convert(self.default)
        return self

    def convert(self, value: Any) -> Any:
        if self.type is None or value is None:
            return value
        text = as_text(value)
        with suppress(KeyError, ValueError):
            match self.type:
                case VariableType.STRING:
                    return text
                case VariableType.BOOLEAN:
                    return _BOOLEANS[text.strip().lower()]
                case VariableType.INTEGER if abs(int(text)) <= _MAX_INTEGER:
                    return int(text)
                case VariableType.NUMBER if math.isfinite(float(text)):
                    return float(text)
        raise ValueError(f"{text[:100]!r} is not of the type {self.type}")


def resolve_variables(declared: Mapping[str, Variable], given: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(given)
    for name, variable in declared.items():
        try:
            values[name] = variable.convert(given.get(name, variable.default))
        except ValueError as error:
            raise ConfigError(f"the variable {name}: {error}") from None
    return values


class StepType(StrEnum):
    CRAWL = "crawl"
    SCRAPE = "scrape"


class Method(StrEnum):
    HTTP = "http"
    BROWSER = "browser"
    API = "api"


def upper_case(raw: Any) -> Any:
    return raw.upper() if isinstance(raw, str) else raw


class Pagination(Section):
    next: Names = Field(default=(), description="A selector for the next page's link or cursor.")
    url: Template | None = Field(default=None, description="A template for the pages after the first.")
    start: Annotated[Whole, Field(ge=0, le=10**9)] = Field(default=1, description="The number of the first page.")
    step: Count = Field(default=1, description="What each page adds to the number.")
    cursor_parameter: Annotated[str, Field(min_length=1)] | None = Field(
        default=None, description="The query parameter that takes the cursor."
    )
    max_pages: Count = Field(default=1000, description="The most pages of one listing.")


class Step(Section):
    name: Annotated[str, Field(pattern=r"^[\w -]{1,100}$")] = Field(description="Unique among the steps.")
    type: StepType = Field(description="crawl collects links, and scrape makes rows.")
    method: Method = Field(default=Method.HTTP, description="browser renders the page, and api reads JSON.")
    input: str | None = Field(
        default=None, description="The step whose items this one runs for. null: the step before."
    )
    when: Annotated[Template, Field(max_length=1000), AfterValidator(check_condition)] | None = Field(
        default=None, description="A condition that an item must meet."
    )
    url: Template | None = Field(default=None, description="What to request. null: the item's URL, or the seed.")
    http_method: Annotated[Literal["GET", "POST"] | None, BeforeValidator(upper_case)] = Field(
        default=None, description="null: GET, or POST with a body."
    )
    headers: dict[HeaderName, Template] = Field(default={}, description="Sent with this step's requests.")
    body: Annotated[JsonValue, AfterValidator(check_template)] = Field(
        default=None, description="Sent as JSON, or as a form if Content-Type says so."
    )
    wait_for: Annotated[str, Field(min_length=1)] | None = Field(
        default=None, description="A selector that the browser waits for."
    )
    selectors: StepRules = Field(
        default={}, description="For crawl, the links and their details. For scrape, the fields."
    )
    pagination: Pagination = Field(default=Pagination(), description="How a crawl step reaches the next page.")
    fields: dict[str, Template] = Field(default={}, description="More values for a scraped row, made from variables.")
    documents: Names = Field(default=(), description="Selectors of links to download.")
    required: Names = Field(default=(), description="Names that must have a value.")
    timeout: Annotated[Seconds, Field(gt=0)] | None = Field(default=None, description="Seconds for the whole step.")
    timeout_retries: Annotated[Whole, Field(ge=0, le=100)] = Field(
        default=0, description="How often the step goes on after its timeout."
    )

    @property
    def request_references(self) -> set[Reference]:
        found = references([self.url, self.pagination.url, self.headers, self.body])
        return {Reference(reference.source, reference.name) for reference in found}

    @property
    def references(self) -> list[Reference]:
        return list(references([self.url, self.pagination.url, self.headers, self.body, self.when, self.fields]))

    @property
    def reads_input(self) -> bool:
        return self.url is None or any(reference.source == "input" for reference in self.references)

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if message := next(self._errors(), None):
            raise ValueError(message)
        read = to_jmespath if self.method is Method.API else check_selector
        named = {f"selectors.{name}": selectors_of(rule) for name, rule in self.selectors.items()}
        for key, selectors in (named | {"pagination.next": self.pagination.next, "documents": self.documents}).items():
            for selector in selectors:
                try:
                    read(selector)
                except ValueError as error:
                    raise ValueError(f"{key}: {error}") from None
        return self

    def _errors(self) -> Iterator[str]:
        pagination, paging = self.pagination, {each[:2] for each in self.references if each.source == "pagination"}
        if self.type is StepType.CRAWL:
            if not self.selectors.get(LINKS):
                yield "a crawl step needs `selectors.links`"
            if self.fields or self.documents:
                yield "`fields` and `documents` are for scrape steps"
            if any(isinstance(rule, TypedRule) for rule in self.selectors.values()):
                yield "selectors with `type` or `all` are for scrape steps"
        elif pagination != Pagination() or paging:
            yield "pagination is for crawl steps"
        if not paging <= {CURRENT_PAGE[:2], CURSOR[:2]}:
            yield f"the variables of pagination are {CURRENT_PAGE} and {CURSOR}"
        if pagination.url and not any(each.source == "pagination" for each in references(pagination.url)):
            yield f"`pagination.url` needs {CURRENT_PAGE} or {CURSOR} in it"
        if (CURSOR in self.request_references or pagination.cursor_parameter) and self.method is not Method.API:
            yield "a cursor needs `method: api`"
        if self.body is not None and (self.http_method == "GET" or not isinstance(self.body, dict | list)):
            yield "`body` takes keys and values, or a list, and is sent by POST"
        if self.wait_for and self.method is not Method.BROWSER:
            yield "`wait_for` needs `method: browser`"
        if self.wait_for:
            check_selector(self.wait_for)
        if any(reference.source == "ENV" for reference in references(self.fields)):
            yield "`fields` cannot read ENV, since rows are no place for secrets"


def input_of(step: Step, steps: Sequence[Step]) -> Step | None:
    """Return the step named in `input`, or else the previous one. A step with its own URL may need no input."""
    if step.input:
        return next(other for other in steps if other.name == step.input)
    position = steps.index(step)
    return steps[position - 1] if position and step.reads_input else None


def in_dependency_order(steps: Sequence[Step]) -> list[Step]:
    """Return the steps in their written order, except that each comes after those that it depends on."""
    needs = {step.name: _dependencies(step, steps) for step in steps}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        raise ValueError(f"steps need each other in a circle: {' -> '.join(error.args[1])}") from None
    ordered: dict[str, Step] = {}
    while len(ordered) < len(steps):
        ready = next(step for step in steps if step.name not in ordered and needs[step.name] <= ordered.keys())
        ordered[ready.name] = ready
    return list(ordered.values())


def _dependencies(step: Step, steps: Sequence[Step]) -> set[str]:
    counted = {reference.name.removesuffix(".count") for reference in step.references if reference.source == "steps"}
    return counted | ({source.name} if (source := input_of(step, steps)) else set())


def _check_steps(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    names = [step.name for step in steps]
    for step in steps:
        if names.count(step.name) > 1:
            raise ValueError(f"two steps are named {step.name!r}")
        if step.input and step.input not in names:
            raise ValueError(f"the input of {step.name} is {step.input!r}, but the steps are {', '.join(names)}")
        for reference in step.references:
            if reference.source == "steps" and reference.name not in [f"{name}.count" for name in names]:
                raise ValueError(f"{step.name} reads {reference}; write ${{steps.NAME.count}} with a step's name")
            if reference.source == "input" and input_of(step, steps) is None:
                raise ValueError(f"{step.name} reads {reference}, but no step comes before it")
    in_dependency_order(steps)
    return steps


Steps = Annotated[tuple[Step, ...], Field(max_length=50), AfterValidator(_check_steps)]
