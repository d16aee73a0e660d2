"""Adds to the OpenAPI schema what holds for every operation."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiResponse
from rest_framework import serializers
from rest_framework.permissions import SAFE_METHODS

from leaderboard.api.permissions import KnownToWrite, StaffToWrite


class ErrorSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField(help_text="The cause, for people.")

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

    def get_auth(self) -> list[dict[str, Any]]:
        open_to_read = set(self.view.permission_classes) <= {KnownToWrite, StaffToWrite}
        return [*super().get_auth(), *([{}] if open_to_read and self.method in SAFE_METHODS else [])]
