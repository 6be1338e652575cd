"""Adds the schedule that each site's partition shows."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "lexicon_observed_schedules",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("next_run_time", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("key", name="lexicon_observed_schedules_pk"),
    )


def downgrade() -> None:
    op.drop_table("lexicon_observed_schedules")
