import json
import re

from tests.support.entries import ALPHA, make_entry
from tests.support.pages import rows_of, three_entries

CHARTS = "/suites/small/charts/"


def test_the_frontier_holds_those_that_nothing_beats_for_less(client, small_suite):
    for name, cost, passed in [
        ("A", 1, 5),
        ("B", 1, 5),
        ("C", 1, 4),
        ("D", 2, 5),
        ("E", 3, 9),
        ("F", 0.1, 1),
    ]:
        make_entry({ALPHA: passed}, model=name, members={"_stats/cost.json": {ALPHA: cost}})
    make_entry({ALPHA: 20}, model="No cost given")
    rows = rows_of(client.get(f"{CHARTS}cost.csv"))
    assert len(rows) == 6
    assert {row["model"] for row in rows if row["on_frontier"] == "true"} == set("ABEF")


def test_the_curves_end_at_the_boards_figures(client, small_suite):
    three_entries()
    curve = {
        row["pass_rate"]: row["share_of_tasks"]
        for row in rows_of(client.get(f"{CHARTS}pass-rates.csv?q=Bo+South"))
    }
    [line] = rows_of(client.get("/suites/small/board.csv?q=Bo+South"))
    assert (curve["0.95"], curve["1.0"]) == (line["almost_resolved_share"], line["resolved_share"])
    assert (curve["0.95"], curve["1.0"]) == ("0.5", "0.25")


def test_the_heatmap_leaves_a_gap_for_no_result_and_keeps_namesakes_apart(client, small_suite):
    make_entry({ALPHA: 10}, model="Twin"), make_entry({ALPHA: 0}, model="Twin")
    [trace] = client.get(f"{CHARTS}heatmap.json").json()["data"]
    assert trace["z"] == [[0.5, None, None, None], [0, None, None, None]]
    assert len(set(trace["y"])) == 2


def test_a_model_keeps_its_colour(client, small_suite):
    entry = three_entries()[2]
    addresses = [f"{CHARTS}time.json?q=Cy+Own", f"{CHARTS}pass-rates.json?q=Cy+Own"]
    addresses.append(f"/entries/{entry.slug}/charts/language.json")
    shown = [json.dumps(client.get(address).json()) for address in addresses]
    shown.append(client.get("/suites/small/?q=Cy+Own").content.decode())
    colours = [set(re.findall(r"series-\d", text)) for text in shown]
    assert len(colours[0]) == 1 and colours == [colours[0]] * 4


def test_the_cost_axis_shows_no_negative_dollars(client, small_suite):
    make_entry({ALPHA: 5}, model="Free", members={"_stats/cost.json": {ALPHA: 0}})
    assert client.get(f"{CHARTS}cost.json").json()["layout"]["xaxis"]["rangemode"] == "tozero"
