"""Gathers Lexicon's definitions, for its own code location and for users' projects."""

from collections.abc import Callable

import dagster as dg

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.defs.assets import audit_job, crawl_assets, crawl_job
from lexicon_pipelines.defs.dispatch import waiting_jobs
from lexicon_pipelines.defs.instance import Domains
from lexicon_pipelines.defs.maintenance import retention_job, retention_schedule, sweep_job, sweep_schedule
from lexicon_pipelines.defs.resources import LexiconResource, environment_of
from lexicon_pipelines.defs.sensors import configured_domains, due_schedules, housekeeping

_Tick = Callable[[dg.SensorEvaluationContext, Environment], dg.SensorResult | dg.SkipReason]


def build_definitions(lexicon: LexiconResource | None = None, *, automation: bool = True) -> dg.Definitions:
    """Return the assets, checks, jobs, schedules, sensors and the resource `lexicon`, for `Definitions.merge`.

    `automation=False` leaves out the schedules and sensors.
    """
    lexicon = lexicon or LexiconResource()

    def environment() -> Environment:
        return environment_of(lexicon.process_config_and_initialize())  # which reads a dg.EnvVar

    def sensor(tick: _Tick, seconds: int, *, starts_crawls: bool = False) -> dg.SensorDefinition:
        """The sensor does not ask for the resource, so that a context without resources can evaluate it."""
        return dg.SensorDefinition(
            name=tick.__name__,
            description=tick.__doc__,
            evaluation_fn=lambda context: tick(context, environment()),
            job=crawl_job if starts_crawls else None,
            minimum_interval_seconds=seconds,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )

    if lexicon.config_file:
        Domains.environments.append(environment)
    sensors = [
        sensor(configured_domains, seconds=15),
        sensor(due_schedules, seconds=1),
        sensor(waiting_jobs, seconds=1, starts_crawls=True),
        sensor(housekeeping, seconds=1),
    ]
    return dg.Definitions(
        assets=[crawl_assets],
        jobs=[crawl_job, audit_job, sweep_job(lexicon), retention_job(lexicon)],
        schedules=[sweep_schedule(), retention_schedule] if automation else [],
        sensors=sensors if automation else [],
        resources={"lexicon": lexicon},
    )
