"""Adds the sites that checks flag, and each crawl's failed pages and pauses."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("lexicon_crawls", sa.Column("failed", sa.Integer(), nullable=True))
    op.add_column("lexicon_crawls", sa.Column("paused_seconds", sa.Double(), nullable=True))
    op.add_column("lexicon_sites", sa.Column("is_unchecked", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.create_table(
        "lexicon_flags",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("check_name", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key", "check_name", name="lexicon_flags_pk"),
    )


def downgrade() -> None:
    op.drop_table("lexicon_flags")
    op.drop_column("lexicon_sites", "is_unchecked")
    op.drop_column("lexicon_crawls", "paused_seconds")
    op.drop_column("lexicon_crawls", "failed")
