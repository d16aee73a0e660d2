from importlib import import_module

from django.apps import AppConfig


class RerunsConfig(AppConfig):
    name = "leaderboard.reruns"

    def ready(self) -> None:
        import_module("leaderboard.reruns.receivers")
