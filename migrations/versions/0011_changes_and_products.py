"""Adds the change history and products."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_COLUMNS = (
    ("lexicon_sites", "coverage", sa.JSON(none_as_null=True)),
    ("lexicon_pages", "is_new", sa.Boolean()),
    ("lexicon_pages", "unlisted_in", sa.Integer()),
    ("lexicon_pages", "last_good_url", sa.Text()),
    ("lexicon_pages", "extracted_by", sa.Text()),
    ("lexicon_pages", "products_digest", sa.LargeBinary()),
    ("lexicon_links", "first_in", sa.Integer()),
)


def upgrade() -> None:
    for table, name, kind in _COLUMNS:
        op.add_column(table, sa.Column(name, kind, nullable=True))
    is_unreported = sa.text("unlisted_in IS NOT NULL")
    op.create_index(
        "lexicon_pages_site_id_unlisted_in_ix",
        "lexicon_pages",
        ["site_id", "unlisted_in"],
        sqlite_where=is_unreported,
        postgresql_where=is_unreported,
    )
    op.add_column("lexicon_sites", sa.Column("last_change_id", sa.BigInteger(), server_default="0", nullable=False))
    op.create_table(
        "lexicon_changes",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("change_id", sa.BigInteger(), nullable=False),
        sa.Column("changed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("url_hash", sa.LargeBinary(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("url", "kind")),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("field", "item", "old", "new", "diff")),
        sa.ForeignKeyConstraint(["site_id"], ["lexicon_sites.id"], "lexicon_changes_site_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("site_id", "change_id", name="lexicon_changes_pk"),
    )
    op.create_index(
        "lexicon_changes_site_id_url_hash_change_id_ix", "lexicon_changes", ["site_id", "url_hash", "change_id"]
    )
    op.add_column("lexicon_pages", sa.Column("structured_data", sa.Text(), nullable=True))
    op.create_table(
        "lexicon_products",
        sa.Column("page_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("name", "sku", "gtin", "brand")),
        *(sa.Column(name, sa.Double(), nullable=True) for name in ("price", "list_price")),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("currency", "availability", "image_url", "source")),
        sa.ForeignKeyConstraint(["page_id"], ["lexicon_pages.id"], "lexicon_products_page_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("page_id", "position", name="lexicon_products_pk"),
    )


def downgrade() -> None:
    op.drop_table("lexicon_products")
    op.drop_column("lexicon_pages", "structured_data")
    op.drop_table("lexicon_changes")
    op.drop_column("lexicon_sites", "last_change_id")
    op.drop_index("lexicon_pages_site_id_unlisted_in_ix", "lexicon_pages")
    for table, name, _ in _COLUMNS:
        op.drop_column(table, name)
