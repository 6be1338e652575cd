"""Builds the FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.requests import HTTPConnection

from lexicon_pipelines.api import audits, jobs, logs, monitoring, pages, sites, websites
from lexicon_pipelines.api.context import LiveLogs, Services
from lexicon_pipelines.api.middleware import STATIC_PATH, AccessControl, documented, handle_errors
from lexicon_pipelines.base.tasks import in_background
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.settings import Api
from lexicon_pipelines.coordination.coordinators import open_coordination
from lexicon_pipelines.net.addresses import Resolver
from lexicon_pipelines.store.database import Database


class _Bearer(HTTPBearer):
    """Only declares the token in the OpenAPI document. AccessControl checks it."""

    async def __call__(self, request: HTTPConnection) -> None:
        return None


def create_app(environment: Environment, database: Database, settings: Api, resolver: Resolver) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Services]]:
        async with open_coordination(database, environment.redis_url) as coordination:
            live_logs = LiveLogs(database, coordination)
            async with in_background(live_logs.run()):
                services = Services(database, coordination, live_logs, resolver, settings, environment.config_file)
                yield {"services": services}

    app = FastAPIOffline(  # serves Swagger UI's files itself, where FastAPI would name a CDN
        title="Lexicon",
        version=version("lexicon-pipelines"),
        lifespan=lifespan,
        redoc_url=None,
        static_url=STATIC_PATH,
        redirect_slashes=False,
    )
    app.include_router(monitoring.open_router)
    token = Depends(_Bearer(scheme_name="token"))
    for module in (jobs, logs, websites, sites, pages, audits, monitoring):
        app.include_router(module.router, dependencies=[token], responses=documented(400, 401, 403, 413, 422, 429, 503))
    handle_errors(app)
    app.add_middleware(AccessControl, database=database, settings=settings, admin_token=environment.api_token)
    return app
