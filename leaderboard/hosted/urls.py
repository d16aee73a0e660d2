from django.urls import path

from leaderboard.hosted import views

urlpatterns = [path("submit/agent/", views.submit_agent, name="submit-agent")]
