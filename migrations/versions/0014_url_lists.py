"""Adds the lists of URLs that crawls are given."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "lexicon_url_lists",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.Column("given_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["site_id"], ["lexicon_sites.id"], "lexicon_url_lists_site_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("site_id", "name", name="lexicon_url_lists_pk"),
    )


def downgrade() -> None:
    op.drop_table("lexicon_url_lists")
