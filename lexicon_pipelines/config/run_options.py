"""The options of one run, as the command line and Dagster's launchpad take them."""

from typing import Any

from pydantic import BaseModel, Field

# The launchpad hides an option whose default is None, and an empty filter clears the site's usual one.
DEFAULT = "<default>"
NO_LIMIT = -1


class RunOptions(BaseModel):
    targets: list[str] = Field(default=[], description="Domains, site URLs or sitemap URLs.")
    config_file: str | None = Field(default="", description="In place of LEXICON_CONFIG.")
    out: str | None = Field(default="", description="In place of LEXICON_OUTPUT_URL.")
    include: list[str] = Field(default=[DEFAULT], description="Only paths that match one of these patterns.")
    exclude: list[str] = Field(default=[DEFAULT], description="No paths that match one of these patterns.")
    since: str | None = Field(default=DEFAULT, description="YYYY-MM-DD: no URLs with an earlier lastmod.")
    max_pages: int | None = Field(default=NO_LIMIT, description="Page fetches for each site; -1 for no limit.")
    full: bool = Field(default=False, description="Fetch everything again.")
    accept_url_drop: bool = Field(default=False, description="Take the URLs found as normal, and clear `url_drop`.")
    warm: bool = Field(default=False, description="Request every page in full, to fill a cache.")
    audit: bool = Field(default=False, description="Audit the sites, and write `findings` and a report.")
    check_external: bool = Field(default=False, description="In an audit, also ask for each target on another site.")
    workflow: str | None = Field(default="", description="A workflow's file. The target is then its seed.")
    variables: dict[str, str] = Field(default={}, description="For the steps of a workflow.")
    settings: dict[str, Any] = Field(default={}, description="Site settings that win over the config: {chunks: true}.")
    dispatch: str | None = Field(default=None, description="Set by the sensor: names the run's jobs.")
    url_list: str | None = Field(default=None, description="Set by `--urls`: names the stored list of URLs.")
