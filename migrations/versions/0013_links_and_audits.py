"""Adds the links of pages, and what audits find."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def _create(table: str, parent: str, *columns: sa.Column[Any], key: tuple[str, ...] = ()) -> None:
    """Create a table whose rows belong to a site or a page, and go with it."""
    name, column = f"lexicon_{table}", f"{parent}_id"
    kind = sa.BigInteger().with_variant(sa.Integer(), "sqlite") if parent == "page" else sa.Integer()
    op.create_table(
        name,
        sa.Column(column, kind, nullable=False),
        *columns,
        sa.ForeignKeyConstraint([column], [f"lexicon_{parent}s.id"], f"{name}_{column}_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint(column, *key, name=f"{name}_pk"),
    )


def upgrade() -> None:
    op.add_column("lexicon_crawls", sa.Column("spent_before", sa.Integer(), nullable=True))
    op.add_column("lexicon_pages", sa.Column("only_in_audits", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("lexicon_sitemaps", sa.Column("error_kind", sa.Text(), nullable=True))
    op.add_column("lexicon_sitemaps", sa.Column("size_bytes", sa.Integer(), nullable=True))
    op.add_column("lexicon_pages", sa.Column("redirects", sa.SmallInteger(), nullable=True))
    op.add_column("lexicon_pages", sa.Column("audited_by", sa.Text(), nullable=True))
    _create(
        "page_links",
        "page",
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
    )
    _create(
        "page_facts",
        "page",
        sa.Column("audited_by", sa.Text(), nullable=False),
        sa.Column("has_h1", sa.Boolean(), nullable=False),
        sa.Column("has_description", sa.Boolean(), nullable=False),
        sa.Column("description_digest", sa.LargeBinary(), nullable=True),
        sa.Column("anchors", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("insecure_urls", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("structured_data_error", sa.Text(), nullable=True),
        sa.Column("content_digest", sa.LargeBinary(), nullable=True),
        sa.Column("content_lastmod", sa.DateTime(timezone=True), nullable=True),
        sa.Column("is_lastmod_stale", sa.Boolean(), nullable=False),
    )
    _create(
        "targets",
        "site",
        sa.Column("url_hash", sa.LargeBinary(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("checked_in", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("final_url", "error", "error_kind")),
        *(
            sa.Column(name, sa.SmallInteger(), nullable=True)
            for name in ("redirects", "redirect_status", "http_status")
        ),
        key=("url_hash",),
    )
    _create(
        "audits",
        "site",
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("summary", sa.JSON(none_as_null=True), nullable=False),
    )
    _create(
        "findings",
        "site",
        sa.Column("state", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("position", "rows")),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        key=("state", "position"),
    )


def downgrade() -> None:
    for table in ("findings", "audits", "targets", "page_facts", "page_links"):
        op.drop_table(f"lexicon_{table}")
    op.drop_column("lexicon_pages", "audited_by")
    op.drop_column("lexicon_crawls", "spent_before")
    op.drop_column("lexicon_pages", "only_in_audits")
    op.drop_column("lexicon_pages", "redirects")
    op.drop_column("lexicon_sitemaps", "size_bytes")
    op.drop_column("lexicon_sitemaps", "error_kind")
