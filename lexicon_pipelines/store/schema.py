"""Creates a database's tables, or migrates them to the schema of this version."""

from typing import TYPE_CHECKING

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, func, inspect, select

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.config.environment import bundled_file

if TYPE_CHECKING:
    from alembic.config import Config

VERSION_TABLE = "lexicon_schema_version"  # Dagster has taken Alembic's default name

_VERSION = Table(
    VERSION_TABLE,
    MetaData(),
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
)
_SET_UP_LOCK = b"lexicon"
_MAY_IDLE = "SET LOCAL idle_in_transaction_session_timeout = 0"


def is_current(connection: Connection) -> bool:
    """Return whether the schema is up to date, without Alembic, which is slow to import."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    stored, known = connection.scalar(select(_VERSION)), _revisions()
    if stored is not None and stored not in known:
        raise StoreError(f"the database has schema {stored}, from a newer Lexicon; upgrade this installation")
    return bool(stored == known[-1])


def upgrade(connection: Connection) -> None:
    wait_for_set_up_lock(connection)
    if inspect(connection).has_table(VERSION_TABLE):
        from alembic import command

        command.upgrade(alembic_config(connection), "head")
    else:  # the same tables as the migrations build, and much sooner
        for tables in (models_metadata(), _VERSION.metadata):
            tables.create_all(connection, checkfirst=False)
        connection.execute(_VERSION.insert().values(version_num=_revisions()[-1]))


def models_metadata() -> MetaData:
    from lexicon_pipelines.store import audit_models, models, service_models  # noqa: F401 - each adds its tables

    return models.Base.metadata


def _revisions() -> list[str]:
    return sorted(file.name.partition("_")[0] for file in bundled_file("migrations").glob("versions/[0-9]*.py"))


def wait_for_set_up_lock(connection: Connection) -> None:
    """Keep other processes from creating tables until the transaction ends. SQLite has only one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_MAY_IDLE)
    wait_for_lock(connection, _SET_UP_LOCK)


def try_set_up_lock(connection: Connection) -> bool:
    """Take that lock on PostgreSQL if it is free, and return whether it was."""
    connection.exec_driver_sql(_MAY_IDLE)
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(int.from_bytes(_SET_UP_LOCK)))))


def wait_for_lock(connection: Connection, name: bytes) -> None:
    """Take the lock with this name, of up to seven bytes, and hold it until the transaction ends."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(int.from_bytes(name))))


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(bundled_file("migrations")).replace("%", "%%"))
    return config
