from importlib import import_module

from django.apps import AppConfig


class TeamsConfig(AppConfig):
    name = "leaderboard.teams"

    def ready(self) -> None:
        from evaluation.jobs.usage import set_quota
        from leaderboard.teams.quotas import out_of_sandbox_time

        set_quota(out_of_sandbox_time)
        import_module("leaderboard.teams.notices")
