"""Inserts many rows that mostly hold the same values, which `bulk_create` would prepare again for each."""

from collections.abc import Sequence
from typing import Any

from django.db import connections, router
from django.db.models import Field, Model


def insert_rows(rows: Sequence[Model]) -> None:
    """The objects get no primary keys, and their files must already be in storage."""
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

    quote = connection.ops.quote_name
    names, places = ", ".join(quote(str(field.column)) for field in fields), ", ".join(["%s"] * len(fields))
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({places})",
            list(zip(*map(column, fields), strict=True)),
        )
