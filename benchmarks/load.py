"""Measures the production web server over loopback, on the site that `benchmarks.scale` has filled."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urljoin

import requests

from tests.support.services import free_port, listens, wait_until

ROUNDS = 7
_CONFIGURATION = Path(__file__).resolve().parents[1] / "deploy" / "gunicorn.conf.py"
_GZIP = {"Accept-Encoding": "gzip"}


@contextmanager
def _server(workers: int) -> Iterator[tuple[str, int]]:
    port = free_port()
    options = [f"--config={_CONFIGURATION}", f"--bind=127.0.0.1:{port}", f"--workers={workers}"]
    environment = os.environ | {"GUNICORN_CMD_ARGS": "--graceful-timeout=2"}
    with subprocess.Popen(
        [sys.executable, "-m", "gunicorn", *options], stderr=subprocess.DEVNULL, env=environment
    ) as server:
        try:
            wait_until(lambda: listens(port), "the web server")
            requests.get(f"http://127.0.0.1:{port}/", timeout=60).raise_for_status()
            yield f"http://127.0.0.1:{port}", server.pid
        finally:
            server.terminate()


def _requests_a_second(url: str, seconds: int) -> tuple[float, int]:
    """And the number that failed."""
    command = ["wrk", "-t1", "-c64", f"-d{seconds}s", "--timeout=10s", "-HAccept-Encoding: gzip", url]
    said = subprocess.check_output(command, text=True)
    failures = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", said))
    return float(re.findall(r"Requests/sec:\s*(\S+)", said)[0]), sum(map(int, re.findall(r"\d+", failures)))


def _first_load_bytes(site: str) -> int:
    page = requests.get(site, timeout=60).text
    paths = {"/", *re.findall(r'<(?:script|link|img)\b[^>]*\s(?:src|href)="(/static/[^"]+)"', page)}
    for sheet in [path for path in paths if path.endswith(".css")]:
        fonts = re.findall(r'url\("?([^")]+\.woff2)', requests.get(site + sheet, timeout=60).text)
        paths |= {urljoin(sheet, font) for font in fonts}
    return sum(
        len(requests.get(site + path, headers=_GZIP, stream=True, timeout=60).raw.read()) for path in paths
    )


def _worker_megabytes(master: int) -> float:
    [worker] = Path(f"/proc/{master}/task/{master}/children").read_text().split()
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[0]) / 1024


def _csv(site: str, master: int) -> None:
    start, memory, first_byte = time.perf_counter(), [], 0.0
    with requests.get(f"{site}/suites/programbench/results.csv", stream=True, timeout=60) as answer:
        answer.raise_for_status()
        for row, _ in enumerate(answer.iter_lines(chunk_size=None)):
            first_byte = first_byte or time.perf_counter() - start
            if row % 20_000 == 1_000:
                memory.append(_worker_megabytes(master))
    print(
        f"CSV of {row:,} rows: first byte after {first_byte * 1000:.0f} ms, all in "
        f"{time.perf_counter() - start:.1f} s. The worker held {min(memory):.0f} to {max(memory):.0f} MB."
    )


def measure() -> None:
    with _server(workers=2) as (site, _):
        _requests_a_second(f"{site}/", 3)
        rounds = [[_requests_a_second(site + path, 3) for path in ("/healthz", "/")] for _ in range(ROUNDS)]
        health, board = (median(rate for rate, _ in side) for side in zip(*rounds, strict=True))
        failed = sum(errors for _, (_, errors) in rounds)
        print(f"Board, 64 connections: {board:.0f} requests a second, with {failed} errors")
        print(f"  beside {health:.0f} for /healthz: {board / health:.2f} of its rate")
        print(f"The board's first load, before charts: {_first_load_bytes(site) / 1000:.0f} KB")
    with _server(workers=1) as (site, master):
        _csv(site, master)
