"""A user's query, in a form whose export loses nothing and has one order.

DVC exports through pandas, 10,000 rows at a time. Where one of those rows has a NULL, whole numbers
become floats: 7 turns into 7.0, and a long id into its neighbour's. Text passes unchanged.
"""

from sqlalchemy import Connection

# A column as text with all its digits. Line breaks become LF, as a lone CR would go unquoted.
_POSTGRESQL = r"REPLACE(REPLACE(CAST({0} AS TEXT), E'\r\n', E'\n'), E'\r', E'\n')"
_MYSQL = r"REPLACE(REPLACE(CAST({0} AS CHAR), '\r\n', '\n'), '\r', '\n')"
# SQLite's text for a float has only 15 digits, so there floats stay.
_SQLITE = (
    "CASE typeof({0}) WHEN 'real' THEN {0} "
    "ELSE REPLACE(REPLACE({0}, char(13, 10), char(10)), char(13), char(10)) END"
)
_AS_TEXT = {"postgresql": _POSTGRESQL, "mysql": _MYSQL, "mariadb": _MYSQL, "sqlite": _SQLITE}


def exports_exactly(connection: Connection) -> bool:
    return connection.dialect.name in _AS_TEXT


def for_export(query: str, connection: Connection) -> str:
    """The columns are asked for anew each time, so that `SELECT *` follows its table."""
    dialect, query = connection.dialect, query.strip().rstrip("; \n")
    if dialect.paramstyle in ("format", "pyformat"):
        # Such a driver takes the % of a LIKE for a parameter.
        query = query.replace("%", "%%")
    if not exports_exactly(connection):
        return query
    # On lines of its own, since it may end in a comment.
    rows = f"(\n{query}\n) AS fetched"
    columns = connection.exec_driver_sql(f"SELECT * FROM {rows} LIMIT 0").keys()
    names = list(map(dialect.identifier_preparer.quote_identifier, columns))
    texts = ", ".join(f"{_AS_TEXT[dialect.name].format(name)} AS {name}" for name in names)
    order = ", ".join(str(number + 1) for number in range(len(names)))
    return f"SELECT {texts} FROM {rows} ORDER BY {order}"
