"""Adds how far each watch has been sent each site's changes."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "lexicon_watch_cursors",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("watch", sa.Text(), nullable=False),
        sa.Column("config_file", sa.Text(), nullable=False),
        sa.Column("change_id", sa.BigInteger(), nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("error", "claim", "claimed_by")),
        *(sa.Column(name, sa.DateTime(timezone=True), nullable=True) for name in ("failing_since", "retry_at")),
        sa.ForeignKeyConstraint(
            ["site_id"], ["lexicon_sites.id"], "lexicon_watch_cursors_site_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", "watch", name="lexicon_watch_cursors_pk"),
    )


def downgrade() -> None:
    op.drop_table("lexicon_watch_cursors")
