"""Tracks which processes are alive, and which leases they hold."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Connection, bindparam, delete, select, update

from lexicon_pipelines.base import process
from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.store import prepared, sites, statements
from lexicon_pipelines.store.models import BatchRow, LeaseRow, ProcessRow, SiteRow
from lexicon_pipelines.store.statements import PROCESS, SITE, now
from lexicon_pipelines.store.states import BatchState, Role

UNCLAIMED = {"token": None, "process_id": None, "worker_id": None}

_HAS_ROLE = (LeaseRow.site_id == SITE, LeaseRow.role == bindparam("role"))
_HOLDERS = select(LeaseRow.process_id).where(*_HAS_ROLE)
_HOLDS = _HOLDERS.where(LeaseRow.process_id == PROCESS)
_RELEASE = delete(LeaseRow).where(*_HAS_ROLE, LeaseRow.process_id == PROCESS)
_RENEW = update(ProcessRow).where(ProcessRow.id == PROCESS)
_PROCESSES = select(ProcessRow.id, ProcessRow.identity, ProcessRow.expires_at)
_ALIVE = select(ProcessRow.id).where(ProcessRow.id == PROCESS).with_for_update(read=True, key_share=True)


class LeaseLostError(LexiconError):
    """This process sent no heartbeat for so long that another took over its work."""


def heartbeat(connection: Connection, process_id: str, timeout: float) -> bool:
    """Renew all of a process's leases. Return False if the process was unknown or presumed dead."""
    moment = now(connection)
    times = {"heartbeat_at": moment, "expires_at": moment + timedelta(seconds=timeout)}
    if connection.execute(_RENEW, {"process": process_id, **times}).rowcount:
        return True
    statements.add_missing(connection, ProcessRow, {"id": process_id, "identity": process.identity(), **times})
    return False


def dead_processes(connection: Connection) -> list[str]:
    """Return the processes whose heartbeat has expired, or that are provably dead."""
    moment = now(connection)
    known = connection.execute(_PROCESSES)
    return [row.id for row in known if row.expires_at < moment or process.is_dead(row.identity)]


def reap(connection: Connection) -> int:
    """Release what dead processes held, and return the number of batches."""
    return sum(unregister(connection, process_id, is_crash=True) for process_id in dead_processes(connection))


def unregister(connection: Connection, process_id: str, *, is_crash: bool = False) -> int:
    connection.execute(delete(ProcessRow).where(ProcessRow.id == process_id))
    reopen = update(BatchRow).where(BatchRow.process_id == process_id)
    return connection.execute(
        reopen.values(state=BatchState.OPEN, losses=BatchRow.losses + int(is_crash), **UNCLAIMED)
    ).rowcount


def holders(connection: Connection, site_id: int, role: Role) -> set[str]:
    return {row.process_id for row in prepared.rows(connection, _HOLDERS, {"site": site_id, "role": role})}


def keys_being_crawled(connection: Connection, keys: Collection[str]) -> set[str]:
    alive = LeaseRow.process_id.not_in(dead_processes(connection))
    return set(connection.scalars(select(SiteRow.key).join(LeaseRow).where(SiteRow.key.in_(keys), alive)))


def live_processes(connection: Connection) -> set[str]:
    return set(connection.scalars(select(ProcessRow.id))) - set(dead_processes(connection))


def require_alive(connection: Connection, process_id: str) -> None:
    """Raise if the process has been reaped, and keep it from being reaped until this transaction ends."""
    if prepared.scalar(connection, _ALIVE, {"process": process_id}) is None:
        raise LeaseLostError


def add(connection: Connection, site_id: int, role: Role, process_id: str) -> None:
    require_alive(connection, process_id)
    statements.add_missing(connection, LeaseRow, {"site_id": site_id, "role": role, "process_id": process_id})


def acquire(connection: Connection, site_id: int, role: Role, process_id: str) -> bool:
    """Take a role that only one process may have."""
    sites.clock(connection, site_id)  # locks the site, and raises if it has been forgotten
    if holders(connection, site_id, role) - {process_id}:
        return False
    add(connection, site_id, role, process_id)
    return True


def require(connection: Connection, site_id: int, role: Role, process_id: str) -> None:
    if prepared.scalar(connection, _HOLDS, {"site": site_id, "role": role, "process": process_id}) is None:
        raise LeaseLostError


def release(connection: Connection, site_id: int, role: Role, process_id: str) -> None:
    prepared.execute(connection, _RELEASE, {"site": site_id, "role": role, "process": process_id})
