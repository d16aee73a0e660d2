from collections.abc import Mapping
from typing import IO, Any

from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

from evaluation.text import TextError, load_json


class JsonParser(JSONParser):
    """The framework's own runs out of stack on deep nesting, and refuses PowerShell's UTF-16."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            return load_json(stream.read())
        except TextError as error:
            raise ParseError(str(error)) from error
