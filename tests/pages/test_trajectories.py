import json
import re

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from leaderboard.entries.models import Finding
from tests.support.entries import ALPHA, BETA, make_entry, upload, zipped
from tests.support.teams import make_team, make_user, signed_in, with_token
from tests.support.trajectories import KEY, entry_with, every_format, mini, parse, saved

pytestmark = pytest.mark.usefixtures("small_suite")
ROUTES = ["", "steps/2/", "steps/2/output-1.txt", "download/"]
API_ROUTES = ["", "steps/", "download/"]


def body(response):
    assert response.status_code == 200
    return response.getvalue().decode()


def numbers(response):
    return [int(number) for number in re.findall(r'id="step-(\d+)"', body(response))]


def every_address(url):
    return [url + route for route in ROUTES] + [f"/api/v1{url}{route}" for route in API_ROUTES]


@pytest.fixture
def staff_client():
    return signed_in(make_user(is_staff=True))


def test_a_step_shows_its_reasoning_command_output_and_exit_code(client):
    _, url = entry_with(mini(("make all", "No rule", 2)))
    page = body(client.get(url))
    assert all(text in page for text in ("Thought 1.", "make all", "No rule", "Exit code 2"))
    assert '<meta name="description" content="A ProgramBench leaderboard' in page


def test_every_real_trajectory_opens(client, shared_data):
    for path in (shared_data / "trajectories").iterdir():
        _, url = entry_with(path.read_bytes())
        assert len(numbers(client.get(url))) == len(parse(path.read_bytes()).steps), path.name


def test_steps_are_paged_and_each_has_a_link_that_leads_back(client):
    _, url = entry_with(mini(*["ls"] * 44))
    assert numbers(client.get(url)) == list(range(1, 21))
    assert numbers(client.get(url, {"page": 3})) == [41, 42, 43, 44, 45]
    assert f"{url}?page=2#step-40" in body(client.get(f"{url}steps/40/"))


@pytest.mark.parametrize("route", ["steps/0/", "steps/3/", f"steps/{10**30}/", "steps/2/output-2.txt"])
def test_a_step_or_part_that_does_not_exist_is_not_found(client, route):
    _, url = entry_with(mini("ls"))
    assert client.get(url + route).status_code == 404


def test_a_task_with_no_trajectory_is_not_found(client):
    _, url = entry_with(mini("ls"))
    assert {client.get(url.replace(ALPHA, task)).status_code for task in (BETA, "%00")} == {404}


def test_a_long_output_is_folded_and_can_be_had_whole(client):
    output = "".join(f"line {number}\n" for number in range(500))
    _, url = entry_with(mini(("seq", output, 0)))
    page = body(client.get(url))
    assert "line 499" not in page
    assert f'href="{url}steps/2/output-1.txt">Show all 500 lines' in page
    assert body(client.get(f"{url}steps/2/output-1.txt")) == output


def test_a_page_stays_small_whatever_its_steps_hold(client):
    document = mini(*[("#" + '"' * 2000, "\x1b'" * 2000, 0)] * 25)
    for reply in document["messages"][1::2]:
        reply["extra"]["actions"] *= 8
    _, url = entry_with(document)
    assert len(client.get(url).content) < 300_000


def test_search_finds_and_marks_text_deep_in_an_output(client):
    _, url = entry_with(mini(*["ls"] * 30, ("cat", "hay\n" * 999 + "a Needle (1)", 0)))
    found = client.get(url, {"q": "needle ("})
    assert numbers(found) == [32]
    assert "a <mark>Needle (</mark>1)" in body(found)


def test_steps_can_be_narrowed_to_the_failed_or_the_flagged(staff_client):
    _, url = entry_with(mini("ls", ("false", "", 1), "nm executable"))
    assert numbers(staff_client.get(url, {"show": "failed"})) == [3]
    flagged = staff_client.get(url, {"show": "flagged"})
    assert numbers(flagged) == [4]
    assert f'<a href="{url}steps/4/">' in body(flagged)
    assert "nm is run on the original program." in body(staff_client.get(f"{url}steps/4/"))


def test_strangers_see_a_finding_only_once_it_is_upheld(client):
    _, url = entry_with(mini("nm executable"))
    assert "Binary analysis" not in body(client.get(url))
    assert numbers(client.get(url, {"show": "flagged"})) == []
    assert client.get(f"/api/v1{url}").json()["findings"] == []
    Finding.objects.update(state="upheld")
    assert "Binary analysis" in body(client.get(url))


def test_keys_and_home_folders_are_given_out_nowhere(staff_client):
    secrets = f"{KEY} /home/jdoe"
    config = {"model": {"model_name": secrets}}
    _, url = entry_with(mini((f"nm executable {secrets}", secrets, 0), config=config))
    for address in every_address(url):
        text = body(staff_client.get(address))
        assert "[masked]" in text, address
        assert KEY[:20] not in text, address
        assert "jdoe" not in text, address


def test_a_key_cannot_be_guessed_through_search(client):
    _, url = entry_with(mini(("env", KEY, 0)))
    assert numbers(client.get(url, {"q": KEY[:16]})) == []


def test_markup_stays_text(client):
    markup = "<script>alert(1)</script>"
    _, url = entry_with(mini((markup, markup, 0), exit_status=markup))
    assert "<script>alert" not in body(client.get(url, {"q": "<script>"}))
    assert client.get(f"{url}steps/2/output-1.txt")["Content-Type"] == "text/plain; charset=utf-8"


def test_a_private_entry_gives_a_stranger_nothing(client):
    entry, url = entry_with(mini("ls"))
    assert all("private" in client.get(address)["Cache-Control"] for address in every_address(url))
    entry.set_visibility("withdrawn")
    assert {client.get(address).status_code for address in every_address(url)} == {404}


def test_a_private_entry_opens_to_its_own_team_and_no_other():
    team = make_team()
    _, url = entry_with(mini("nm executable"), team=team, public=False)
    for client, status in ((with_token(team), 200), (with_token(make_team()), 404)):
        assert {client.get(address).status_code for address in every_address(url)} == {status}
    assert "Binary analysis" in body(with_token(team).get(url))


@pytest.mark.parametrize("name", ["mini", "claude"])
def test_a_download_can_be_uploaded_as_it_is(client, name):
    data = saved(every_format()[name])
    _, url = entry_with(data)
    response = client.get(f"{url}download/")
    file_name = re.search('filename="(.*)"', response["Content-Disposition"])[1]
    again = upload(zipped({file_name: response.getvalue()}), model="Again")
    with again.attempts.get(task__slug=ALPHA).trajectory.open() as stored:
        assert stored.read() == data


def test_a_lost_file_is_explained(client):
    entry, url = entry_with(mini("ls"))
    default_storage.delete(entry.attempts.get().trajectory.name)
    assert "missing from the site" in body(client.get(url))
    assert client.get(f"{url}download/").status_code == 404


def test_the_api_pages_and_searches_the_steps(client):
    _, url = entry_with(mini("ls", ("make", "No rule", 2), model_stats={"instance_cost": 0.5}))
    summary = client.get(f"/api/v1{url}").json()
    assert (summary["steps"], summary["commands"], summary["cost_usd"], summary["live"]) == (3, 2, 0.5, False)
    assert len(client.get(f"/api/v1{url}steps/", {"page_size": 2}).json()["results"]) == 2
    (step,) = json.loads(body(client.get(f"/api/v1{url}steps/", {"q": "no rule"})))["results"]
    assert (step["number"], step["source"], step["reasoning"]) == (3, "agent", "Thought 2.")
    assert (step["actions"][0]["input"], step["actions"][0]["exit_code"]) == ("make", 2)
    assert client.get(f"/api/v1{url}steps/", {"show": "some"}).status_code == 400


def test_a_stored_log_that_cannot_be_read_can_still_be_downloaded(client, small_suite):
    entry = make_entry({ALPHA: 20})
    entry.attempts.get().trajectory.save("trajectory.json", ContentFile(b'{"unknown": "format"}'))
    address = f"/entries/{entry.slug}/tasks/{ALPHA}/trajectory/download/"
    assert b"".join(client.get(address).streaming_content) == b'{"unknown": "format"}'
    entry.withhold_reasoning = True
    entry.save()
    assert client.get(address).status_code == 404
