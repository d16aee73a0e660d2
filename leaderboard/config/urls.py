from django.urls import include, path

urlpatterns = [
    path("", include("leaderboard.operations.urls")),
    path("", include("leaderboard.teams.urls")),
    path("", include("leaderboard.moderation.urls")),
    path("", include("leaderboard.submitting.urls")),
    path("", include("leaderboard.hosted.urls")),
    path("", include("leaderboard.trajectories.urls")),
    path("", include("leaderboard.reruns.urls")),
    path("", include("leaderboard.pages.urls")),
    path("api/", include("leaderboard.api.urls")),
]
