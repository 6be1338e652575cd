"""What a command and the process of its Dagster run tell each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from lexicon_pipelines.catalog.records import Catalog, Outcome, SiteRecord
from lexicon_pipelines.config.environment import Environment

if TYPE_CHECKING:
    from lexicon_pipelines.config.settings import Settings


@dataclass(frozen=True)
class Retention:
    """Holds a config's `run_retention`."""

    seconds: float | None
    is_stated: bool

    @classmethod
    def of(cls, settings: "Settings") -> Self:
        return cls(settings.run_retention, "run_retention" in settings.model_fields_set)


@dataclass(frozen=True)
class Start:
    environment: Environment
    catalog: Catalog
    config: dict[str, Any]
    keys: Sequence[str]
    retentions: Sequence[Retention]


@dataclass(frozen=True)
class Report:
    sites: Sequence[SiteRecord]


@dataclass(frozen=True)
class Log:
    line: str


@dataclass(frozen=True)
class Interrupted:
    """The command has got a signal, and is saving its work."""


@dataclass(frozen=True)
class End:
    """Ends the run: by an outcome, by an error, or with neither after a stop."""

    outcome: Outcome | None = None
    error: str | None = None
    partition: SiteRecord | None = None  # of a run of one site


@dataclass(frozen=True)
class Started:
    run_id: str


@dataclass(frozen=True)
class Terminated:
    """A user has terminated the run in Dagster."""


@dataclass(frozen=True)
class RunResult:
    run_id: str | None  # None if it could not start
    failure: str | None  # of the step as a whole
    was_interrupted: bool = False
    is_of_sites: bool = False  # the failure only lists the sites that have failed
