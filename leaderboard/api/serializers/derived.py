"""Serializers made from the types of the pages' figures, so that the two cannot drift apart."""

from datetime import date
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from rest_framework import serializers

from leaderboard.api.serializers.fields import Serializer

_PLAIN: dict[type, Any] = {
    bool: serializers.BooleanField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    str: serializers.CharField,
    date: serializers.DateField,
}


@cache
def serializer_of(figures: type, *, without: tuple[str, ...] = (), nullable: bool = False) -> Any:
    """Each of the type's fields, under its own name. Subclass it to add more."""
    hints = {name: hint for name, hint in get_type_hints(figures).items() if name not in without}
    fields = {name: _field(hint, nullable) for name, hint in hints.items()}
    return type(f"{figures.__name__}Serializer", (Serializer,), fields)


def _field(hint: Any, nullable: bool = False) -> Any:
    if isinstance(hint, UnionType):
        [known] = set(get_args(hint)) - {NoneType}
        return _field(known, nullable=True)
    if get_origin(hint) is list:
        return serializers.ListField(child=_field(get_args(hint)[0]), allow_null=nullable)
    if issubclass(hint, StrEnum):
        return serializers.ChoiceField([choice.value for choice in hint], allow_null=nullable)
    return (_PLAIN.get(hint) or serializer_of(hint))(allow_null=nullable)
