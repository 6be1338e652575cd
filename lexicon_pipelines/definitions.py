"""Defines Lexicon as a Dagster code location, and exports the pieces for building on it."""

from dagster import Definitions, in_process_executor

from lexicon_pipelines.defs.assets import audit_job, crawl_assets, crawl_job
from lexicon_pipelines.defs.dispatch import waiting_jobs
from lexicon_pipelines.defs.instance import domains
from lexicon_pipelines.defs.maintenance import retention, retention_schedule, sweep_job, sweep_schedule
from lexicon_pipelines.defs.resources import LexiconResource
from lexicon_pipelines.defs.sensors import configured_domains, due_schedules, housekeeping

__all__ = ["LexiconResource", "audit_job", "build_definitions", "crawl_job", "defs", "domains"]


def build_definitions(lexicon: LexiconResource | None = None, *, automation: bool = True) -> Definitions:
    """Return the assets, checks, jobs, schedules, sensors and the resource `lexicon`, for `Definitions.merge`.

    `automation=False` leaves out the schedules and sensors.
    """
    lexicon = lexicon or LexiconResource()
    return Definitions(
        assets=[crawl_assets],
        jobs=[crawl_job, audit_job, sweep_job(lexicon), retention],
        schedules=[sweep_schedule(), retention_schedule] if automation else [],
        sensors=[configured_domains, due_schedules, waiting_jobs, housekeeping] if automation else [],
        resources={"lexicon": lexicon},
    )


# A crawl is one step, so a process for each step would only add to its start-up.
defs = Definitions.merge(build_definitions(), Definitions(executor=in_process_executor))
