"""Lets a test see each SQL statement that SQLAlchemy sends in this process."""

from contextlib import contextmanager

from sqlalchemy import Engine, event


@contextmanager
def before_each_statement(listener):
    """The listener gets the connection, the cursor, the statement, its parameters and more."""
    event.listen(Engine, "before_cursor_execute", listener)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", listener)
