"""Opens and closes what the crawls of one process share."""

import asyncio
from collections.abc import AsyncIterator, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.base.tasks import in_background, run_to_completion
from lexicon_pipelines.config.environment import Environment, Location
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.coordination.coordinators import Coordination, open_coordination
from lexicon_pipelines.coordination.shares import LimitNegotiator
from lexicon_pipelines.net.addresses import Resolver
from lexicon_pipelines.net.browser.pool import BrowserPool
from lexicon_pipelines.net.fetcher import Network
from lexicon_pipelines.net.transport import AiohttpTransport
from lexicon_pipelines.runtime.extraction_pool import UNTRUSTED_TIME_LIMIT, ExtractionPool
from lexicon_pipelines.runtime.extraction_user_pool import UserPools
from lexicon_pipelines.runtime.heartbeat import Heartbeat
from lexicon_pipelines.runtime.machine import Sampler
from lexicon_pipelines.runtime.memory import MemoryMonitor
from lexicon_pipelines.runtime.reporting import JobLogs, RequestCounter
from lexicon_pipelines.runtime.stop import StopReason, StopSignal
from lexicon_pipelines.store import jobs, leases, signals
from lexicon_pipelines.store.database import Database, end_stalled_statements
from lexicon_pipelines.store.states import Role


@dataclass
class Engine:
    """Holds the connections, pools and background services that the crawls of one process share."""

    stop: StopSignal
    environment: Environment
    database: Database
    coordination: Coordination
    network: Network
    heartbeat: Heartbeat
    pool: ExtractionPool
    untrusted_pool: ExtractionPool  # for selectors that came through the API
    pdf_pool: ExtractionPool  # a PDF may take many seconds, which no page should wait for
    request_counter: RequestCounter
    job_logs: JobLogs
    memory: MemoryMonitor
    user_pools: UserPools = field(default_factory=UserPools)
    checked_outputs: set[Location] = field(default_factory=set)  # for files that lack a new column
    audit_lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # one site's checks may take a gigabyte

    async def cancel_elsewhere(self, keys: Collection[str]) -> None:
        """Ask other processes to cancel these sites, except those that a job of another run needs."""
        wanted = await self.database.aread(jobs.unfinished_keys, keys, except_by_process=self.heartbeat.id)
        for key in set(keys) - wanted:
            await self.coordination.request_cancel(key)

    def pool_for(self, plan: Plan) -> ExtractionPool:
        return self.untrusted_pool if plan.has_untrusted_selectors else self.pool

    @asynccontextmanager
    async def lease(self, site_id: int, role: Role) -> AsyncIterator[None]:
        """Wait until no other process holds this role's lease for the site, and hold it for the block."""
        try:
            while not await self.database.awrite(leases.acquire, site_id, role, self.heartbeat.id):
                if not self.stop.has_time():
                    self.stop.check()
                await asyncio.sleep(0.2)
            yield
        finally:
            await self.database.awrite(leases.release, site_id, role, self.heartbeat.id)


@asynccontextmanager
async def open_engine(
    environment: Environment, database: Database, settings: Settings, stop: StopSignal, sampler: Sampler
) -> AsyncIterator[Engine]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(4, "lexicon-work"))
    async with AsyncExitStack() as stack:
        coordination = await stack.enter_async_context(open_coordination(database, environment.redis_url))
        resolver = Resolver()
        transport = await stack.enter_async_context(AiohttpTransport(resolver))
        network = Network(transport, resolver, browsers=BrowserPool(settings.browser))
        stack.push_async_callback(network.browsers.aclose)
        heartbeat = Heartbeat(database, coordination, settings.worker_timeout)
        negotiator = LimitNegotiator(network.limiters, database, coordination, heartbeat.id)
        pool = ExtractionPool(niceness=5)  # it fills every core, and the event loop that feeds it must not wait
        untrusted_pool = ExtractionPool(time_limit=UNTRUSTED_TIME_LIMIT, max_processes=1)
        pools = (pool, untrusted_pool, ExtractionPool(max_processes=2))
        for each in pools:
            stack.push_async_callback(each.close)
        request_counter, job_logs = RequestCounter(database), JobLogs(database, coordination)
        stack.enter_context(job_logs.listening())
        memory = MemoryMonitor(database, network.browsers, settings.memory, sampler, heartbeat.id)

        if environment.database_url:
            await stack.enter_async_context(in_background(_keep_ending_stalls(database)))
        await heartbeat.reap()
        await heartbeat.beat()
        try:
            await memory.sample()
            services = (coordination, network, heartbeat, *pools, request_counter, job_logs, memory)
            engine = Engine(stop, environment, database, *services)
            stack.push_async_callback(engine.user_pools.close)
            async with (
                in_background(heartbeat.keep_alive(), heartbeat.keep_reaping(), heartbeat.keep_polling()),
                in_background(negotiator.run(), request_counter.run(), job_logs.run(), memory.run()),
                in_background(_propagate_stop(engine)),
            ):
                yield engine
        finally:
            database.retry_timeout = min(database.retry_timeout, 2)
            with suppress(StoreError):  # the next process reclaims whatever is not released here
                await request_counter.save()
                await memory.save_totals()
                await job_logs.save()
                await negotiator.negotiate()
                await database.awrite(leases.unregister, heartbeat.id)
                await database.awrite(signals.remove_expired)


async def _propagate_stop(engine: Engine) -> None:
    reason = await engine.stop.wait()
    engine.database.retry_timeout = 0.5  # a database that is down must not hold up the exit
    if reason is StopReason.CANCELLED:
        await run_to_completion(engine.cancel_elsewhere(list(engine.heartbeat.active_crawls)))


async def _keep_ending_stalls(database: Database) -> None:
    """End stalled statements. This runs as a read, since all writing threads may be waiting for their locks."""
    while True:
        await asyncio.sleep(1)
        await database.aread(end_stalled_statements)
