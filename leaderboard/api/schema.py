"""Describes what operations share in the OpenAPI schema: errors, authentication and query filters."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework import serializers
from rest_framework.permissions import SAFE_METHODS

from leaderboard.api.policies import AuthenticatedOrReadOnly, StaffOrReadOnly


class ErrorSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField(help_text="The cause, for people.")
    setting = serializers.CharField(required=False, help_text="The operator's setting for a limit.")

    def get_fields(self) -> dict[str, Any]:
        # A declared field of this name would hide the serializer's own attribute.
        messages = serializers.ListField(child=serializers.CharField())
        return super().get_fields() | {"fields": serializers.DictField(child=messages, required=False)}


class Schema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            refusal = OpenApiResponse(ErrorSerializer, "Refused. Nothing was changed.")
            operation["responses"]["4XX"] = self._get_response_for_code(  # type: ignore[no-untyped-call]
                refusal, "400", ["application/json"]
            )
        return operation

    def get_override_parameters(self) -> list[Any]:
        return list(getattr(self.view, "parameters", None) or ()) if self.method == "GET" else []

    def _map_serializer_field(self, field: Any, direction: Any, bypass_extensions: bool = False) -> Any:
        """Start optional text blank in "Try it out", which would otherwise send a made-up value."""
        schema = super()._map_serializer_field(field, direction, bypass_extensions)  # type: ignore[no-untyped-call]
        is_text = isinstance(field, serializers.CharField | serializers.UUIDField)
        if direction == "request" and self.method == "POST" and is_text and not field.required:
            schema["example"] = ""
        return schema

    def get_auth(self) -> list[dict[str, Any]]:
        open_to_read = set(self.view.permission_classes) <= {AuthenticatedOrReadOnly, StaffOrReadOnly}
        return [*super().get_auth(), *([{}] if open_to_read and self.method in SAFE_METHODS else [])]


def _several(name: str, description: str) -> OpenApiParameter:
    return OpenApiParameter(name, str, many=True, explode=True, style="form", description=description)


def sort_by(*columns: str) -> OpenApiParameter:
    return OpenApiParameter("sort", str, description=f"{', '.join(columns)}. A leading `-` reverses it.")


OF_TASKS = [
    _several("language", "Such as `rs` or `Rust`."),
    _several("difficulty", "easy, medium, hard or unknown."),
    _several("task", "A task's id, or its program's name or repository."),
    _several("exclude_task", "A task to leave out, named in the same way."),
]
OF_FIGURES = [
    *OF_TASKS,
    OpenApiParameter(
        "passed_by_reference",
        bool,
        description="Score only the tests that the original program passes, on calibrated tasks. "
        "Entries that lack per-test results there are left out.",
    ),
]
OF_BOARD = [
    *OF_FIGURES,
    OpenApiParameter("private", bool, description="Rank your own unpublished entries among the public ones."),
]
OF_ENTRIES = [
    _several("trust", "cited, reported, reproduced, replayed or hosted."),
    _several("provider", "In any letter case."),
    _several("agent", "In any letter case."),
    OpenApiParameter("open_weights", bool),
    OpenApiParameter(
        "standard", bool, description="Only runs that attempted every task under the standard conditions."
    ),
]
WORDS = OpenApiParameter("q", str, description="Words that must all appear.")
TEST_NAME = OpenApiParameter("test", str, description="Words in the test's name.")
