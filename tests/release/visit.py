"""Visit the site of the checkout in the current folder over HTTP, and print its answers as JSON.

It runs on a release, to record its figures, and on today's code, to compare. So it imports nothing of ours.
`visit.py TOKENS` finds the addresses by itself. `visit.py TOKENS FIGURES` visits the recorded ones, and
then goes on using the site.
"""

import csv
import hashlib
import io
import json
import os
import re
import sys
from datetime import datetime
from pathlib import Path
from unittest import mock

import django
from celery import current_app
from django.conf import settings
from django.core import mail
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

API = "/api/v1"
SUITE = "tiny"
ANALYSES = "nearest-wins messages files failures unusual lost solutions languages"


class Visitor:
    def __init__(self, tokens):
        self.clients = {"anonymous": Client(HTTP_HOST="localhost")}
        for name, token in tokens.items():
            self.clients[name] = Client(HTTP_HOST="localhost", HTTP_AUTHORIZATION=f"Token {token}")
        self.answers = {}

    def get(self, caller, path):
        """Keep and return a page's status, JSON, a table's rows, or the hash of a file."""
        response = self.clients[caller].get(path)
        body, kind = response.getvalue(), response.get("Content-Type", "")
        if response.status_code != 200 or kind.startswith("text/html"):
            answer = response.status_code
        elif kind.startswith("text/csv"):
            answer = list(csv.reader(io.StringIO(body.decode("utf-8-sig"))))
        elif kind.startswith("application/json") and not path.endswith("/download/"):
            answer = json.loads(body)
        else:
            answer = hashlib.sha256(body).hexdigest()
        self.answers[f"{caller} {path}"] = answer
        return answer

    def get_all(self, caller, start, endings):
        for ending in endings.split():
            self.get(caller, f"{start}/{ending.removeprefix('.')}")

    def explore(self):
        for caller in self.clients:
            self.get(caller, f"{API}/me/")
        self.get_all("owner", API, "me/tokens/ teams/acme/ teams/acme/members/ teams/acme/tokens/")
        self.get("owner", f"{API}/teams/acme/invitations/")
        self.get_all("moderator", f"{API}/moderation", "entries/ disputes/ findings/")
        self.get_all("anonymous", "/suites/programbench", ". board.csv")
        self.get("anonymous", f"{API}/suites/programbench/board/")
        self.explore_suite(f"/suites/{SUITE}")
        self.get_all("anonymous", f"{API}/suites/mixed", "board/ tasks/acme__mixed.0000001/calibration/")
        for entry in self.get("team", f"{API}/entries/")["results"]:
            self.explore_entry(f"/entries/{entry['slug']}")

    def explore_suite(self, suite):
        self.get_all("anonymous", suite, ". board.csv systems.csv results.csv tasks.csv")
        self.get_all("anonymous", f"{API}{suite}", "lead/ systems/ systems/lead/")
        for chart in ("cost", "time", "heatmap", "pass-rates", "language", "difficulty"):
            self.get("anonymous", f"{suite}/charts/{chart}.csv")
        self.get("moderator", f"{API}{suite}/strikes/")
        first, second, *_ = self.get("anonymous", f"{API}{suite}/board/")["results"]
        pair = f"?a={first['slug']}&b={second['slug']}"
        self.get_all("anonymous", f"{suite}/compare", f"tasks.csv{pair} tests.csv{pair}")
        self.get("anonymous", f"{API}{suite}/compare/{pair}")
        self.get_all("anonymous", f"/entries/{first['slug']}/charts", "language.csv difficulty.csv")
        for snapshot in self.get("anonymous", f"{API}{suite}/snapshots/")["results"]:
            self.get("anonymous", f"{API}{suite}/snapshots/{snapshot['slug']}/")
            self.get_all("anonymous", f"/snapshots/{snapshot['slug']}", ". board.csv")
        for task in self.get("anonymous", f"{API}{suite}/tasks/")["results"]:
            self.get_all("anonymous", f"{suite}/tasks/{task['task']}", ". results.csv tests.csv")
            self.get_all("anonymous", f"{API}{suite}/tasks/{task['task']}", "calibration/ ignored-tests/")

    def explore_entry(self, entry):
        self.get("anonymous", f"{entry}/")
        self.get_all("team", entry, "results.csv tests.csv")
        self.get_all("team", f"{API}{entry}", ". files/ history/ findings/ jobs/ hosted-run/")
        if entry.startswith("/entries/disputed"):
            self.get_all("team", f"{entry}/analysis", " ".join(f"{part}.csv" for part in ANALYSES.split()))
        tasks = self.get("team", f"{API}{entry}/tasks/")
        for task in tasks["results"] if isinstance(tasks, dict) else ():
            if self.get("team", f"{API}{entry}/tasks/{task['task']}/") != 404:
                self.get("team", f"{entry}/tasks/{task['task']}/")
                parts = "build-log/ comparison/ claimed-report/ server-report/ solution/ trajectory/download/"
                self.get_all("team", f"{API}{entry}/tasks/{task['task']}", parts)

    def carry_on(self):
        """Sign in, add entries, and do the scheduled work that is waiting."""
        login = {"login": "owner", "password": "correct horse battery"}
        signed_in = self.clients["anonymous"].post("/accounts/login/", login).status_code == 302
        scores = SimpleUploadedFile("score.json", b'{"acme__tool0.0000001": 0.25}')
        self.clients["team"].post(f"{API}/entries/", {"file": scores, "model": "New", "suite": SUITE})
        for upload in self.get("team", f"{API}/uploads/")["results"]:
            fields = {"upload": upload["id"], "model": "In parts", "suite": SUITE}
            self.clients["team"].post(f"{API}/entries/", fields)
        settings.EMAIL_BACKEND, mail.outbox = "django.core.mail.backends.locmem.EmailBackend", []
        current_app.loader.import_default_modules()
        current_app.conf.task_always_eager = current_app.conf.task_eager_propagates = True
        for scheduled in current_app.conf.beat_schedule.values():
            current_app.tasks[scheduled["task"]](*scheduled.get("args", ()))
        later = {
            "dashboard": signed_in and self.get("anonymous", "/dashboard/"),
            "terms": self.clients["anonymous"].get("/terms/").text,
            "mailed": [address for message in mail.outbox for address in message.to],
        }
        for entry in self.get("team", f"{API}/entries/")["results"]:
            if entry["model"] in ("New", "Unread", "In parts"):
                parts = ("tasks", "jobs", "history")
                address = f"{API}/entries/{entry['slug']}"
                later[entry["model"]] = {part: self.get("team", f"{address}/{part}/") for part in parts}
        return later


def main(tokens, figures=None):
    visitor = Visitor(tokens)
    if figures is None:
        visitor.explore()
        # A later release may have more to show.
        hidden = (address for address in visitor.answers if not address.startswith("team "))
        kept = {*hidden, *(address for address, answer in visitor.answers.items() if answer != 404)}
        return {address: visitor.answers[address] for address in kept}
    # Quotas and invitations run out with time, so ask at the moment of the last recorded event.
    then = max(re.findall(r'"(?:created_)?at": "([^"]+)', json.dumps(figures)))
    with mock.patch("django.utils.timezone.now", return_value=datetime.fromisoformat(then)):
        answers = {address: visitor.get(*address.split()) for address in figures["answers"]}
    return {"answers": answers, "later": visitor.carry_on()}


if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())
    os.environ["DJANGO_SETTINGS_MODULE"] = "leaderboard.config.settings"
    django.setup()
    print(json.dumps(main(*(json.loads(Path(path).read_text()) for path in sys.argv[1:]))))
