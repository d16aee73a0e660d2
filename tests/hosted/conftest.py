from tests.support.teams import owner, team

__all__ = ["owner", "team"]
