"""Searching every table of the gateway's database."""

import sqlalchemy as sa


def tables_with(lab, word):
    """The names of those that have the word in any column. The audit log keeps names for ever."""
    engine = lab.location("gateway").engine("hops")
    with engine.connect() as db:
        found = {
            name
            for name in sa.inspect(db).get_table_names()
            for row in db.exec_driver_sql(f'SELECT * FROM "{name}"')
            if word in repr(tuple(row))
        }
    engine.dispose()
    return {name for name in found if "audit" not in name}
