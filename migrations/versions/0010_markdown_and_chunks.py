"""Adds Markdown, word counts and chunks."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("lexicon_pages", sa.Column("raw_page", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("lexicon_pages", sa.Column("word_count", sa.Integer(), nullable=True))
    op.add_column("lexicon_pages", sa.Column("markdown_digest", sa.LargeBinary(), nullable=True))
    op.add_column("lexicon_pages", sa.Column("was_missing", sa.Boolean(), nullable=True))
    op.add_column("lexicon_texts", sa.Column("markdown", sa.Text(), nullable=True))
    op.create_table(
        "lexicon_chunks",
        sa.Column("page_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("chunk_id", sa.Text(), nullable=False),
        sa.Column("headings", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("anchor", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["lexicon_pages.id"], "lexicon_chunks_page_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("page_id", "position", name="lexicon_chunks_pk"),
    )


def downgrade() -> None:
    op.drop_table("lexicon_chunks")
    op.drop_column("lexicon_texts", "markdown")
    op.drop_column("lexicon_pages", "was_missing")
    op.drop_column("lexicon_pages", "markdown_digest")
    op.drop_column("lexicon_pages", "word_count")
    op.drop_column("lexicon_pages", "raw_page")
