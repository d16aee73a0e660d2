"""How a reader says that one file is at fault, without knowing that file's name."""

from evaluation.text import PastLimit, TextError
from leaderboard.formats.run import Problem


class Unreadable(TextError):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.remedy = remedy


def problem_in(file: str, error: TextError) -> Problem:
    if isinstance(error, Unreadable):
        return Problem(file, str(error), error.remedy)
    if isinstance(error, PastLimit):
        return Problem(file, str(error), "Send less, or ask the site's operator to raise the limit.")
    return Problem(file, str(error), "Mend the file, or write it again with the tool that made it.")
