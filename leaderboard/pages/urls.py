from django.urls import path
from django.views.generic import TemplateView

view = TemplateView.as_view(template_name="base.html")

urlpatterns = [
    path("suites/<slug:suite>/", view, name="board"),
    path("", view, {"suite": "programbench"}, name="board"),
    path("suites/<slug:suite>/tasks/", view, name="tasks"),
    path("suites/<slug:suite>/tasks/<task>/", view, name="task"),
    path("suites/<slug:suite>/compare/", view, name="compare"),
    path("entries/<slug>/", view, name="entry"),
    path("entries/<slug>/results.csv", view, name="entry-csv"),
    path("entries/<slug>/tasks/<task>/", view, name="attempt"),
    path("guides/<slug:name>/", view, name="guide"),
    path("feed.xml", view, name="feed"),
]
