"""Moves many rows in and out of the database, faster than the ORM does."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connections, router
from django.db.models import Field, Model, QuerySet


def fetch_rows(values: "QuerySet[Any, Any]") -> list[Any]:
    """The tuples of a `values_list`. Django asks PostgreSQL for text, in which bytes come as hexadecimal."""
    connection = connections[values.db]
    if connection.vendor != "postgresql":
        return list(values)
    import psycopg

    try:
        sql, parameters = values.query.get_compiler(values.db).as_sql()
    except EmptyResultSet:
        return []
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(sql.encode(), parameters, binary=True).fetchall()


def insert_rows(rows: Sequence[Model]) -> None:
    """For rows that mostly hold the same values, which `bulk_create` would prepare again for each.

    The objects get no primary keys, and their files must already be in storage.
    """
    if not rows:
        return
    model = type(rows[0])
    connection = connections[router.db_for_write(model)]
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]

    def column(field: "Field[Any, Any]") -> list[Any]:
        values = [vars(row)[field.attname] for row in rows]
        if values.count(values[0]) == len(values):
            return [field.get_db_prep_save(values[0], connection)] * len(values)
        return [field.get_db_prep_save(value, connection) for value in values]

    with connection.cursor() as cursor:
        cursor.executemany(insert_statement(model, fields), list(zip(*map(column, fields), strict=True)))


def insert_statement(model: type[Model], fields: "Sequence[Field[Any, Any]]") -> str:
    quote = connections[router.db_for_write(model)].ops.quote_name
    names, places = ", ".join(quote(str(field.column)) for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({places})"
