from collections.abc import Mapping
from typing import IO, Any

from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

from evaluation.environment import MIB
from evaluation.text import TextError, load_json
from leaderboard.teams.errors import TooLarge

_MOST_BYTES = 8 * MIB


class JsonParser(JSONParser):
    """The framework's own reads a body of any size and depth."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(_MOST_BYTES + 1)
        if len(body) > _MOST_BYTES:
            raise TooLarge("A JSON request may hold 8 MiB. Send a run as a multipart `file`.")
        try:
            return load_json(body)
        except TextError as error:
            raise ParseError(str(error)) from error
