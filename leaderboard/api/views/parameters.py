"""The pages' filters, for the schema. `pages.query` reads them."""

from drf_spectacular.utils import OpenApiParameter


def _several(name: str, description: str) -> OpenApiParameter:
    return OpenApiParameter(name, str, many=True, explode=True, style="form", description=description)


def sort_by(*columns: str) -> OpenApiParameter:
    return OpenApiParameter("sort", str, description=f"{', '.join(columns)}. A leading `-` reverses it.")


OF_TASKS = [
    _several("language", "Such as `rs` or `Rust`."),
    _several("difficulty", "easy, medium, hard or unknown."),
    _several("task", "A task's id."),
]
OF_ENTRIES = [
    _several("trust", "cited, reported, reproduced, replayed or hosted."),
    _several("provider", "In any letter case."),
    _several("agent", "In any letter case."),
    OpenApiParameter("open_weights", bool),
]
WORDS = OpenApiParameter("q", str, description="Words that must all appear.")
TEST_NAME = OpenApiParameter("test", str, description="Words in the test's name.")
