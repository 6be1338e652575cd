"""Alembic's entry point. Lexicon passes in a connection; the `alembic` command uses the installation's database."""

from alembic import context
from sqlalchemy import Connection

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store.database import Database, engine_for
from lexicon_pipelines.store.logs import PARTITION_PREFIX
from lexicon_pipelines.store.schema import VERSION_TABLE, models_metadata


def is_modelled(table: str) -> bool:
    return table.startswith("lexicon_") and not table.startswith(PARTITION_PREFIX)


def migrate(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=models_metadata(),
        version_table=VERSION_TABLE,
        include_name=lambda name, kind, _: kind != "table" or is_modelled(str(name)),
        render_as_batch=True,
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    with Database(engine_for(Environment.read())) as database:
        database.write(migrate)
