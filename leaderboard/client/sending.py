"""Sends a file in parts, from wherever the server's copy of it ends."""

import hashlib
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from leaderboard.client.server import Refused, Server, Unreachable

_OUT_OF_STEP = (400, 409)
"""A part broke off, or arrived though its answer did not."""
_MOST_TRIES_OF_A_PART = 5


def send(path: Path, server: Server, team: str, purpose: str, console: Console) -> str:
    """Returns the upload's id. Commands that send one file for the same `purpose` share an upload."""
    size = path.stat().st_size
    columns = ("Uploading", BarColumn(), DownloadColumn(True), TransferSpeedColumn(), TimeRemainingColumn())
    with path.open("rb") as file, Progress(*columns, console=console) as progress:
        fingerprint = hashlib.file_digest(file, lambda: hashlib.sha256(purpose.encode())).hexdigest()
        upload = server.ask(
            "POST",
            "uploads/",
            json={"name": path.name, "size": size, "fingerprint": fingerprint, "team": team},
        )
        if upload["offset"]:
            console.print(f"Going on from byte {upload['offset']:,}, which the server already has.")
        bar, tries = progress.add_task("", total=size, completed=upload["offset"]), 0
        while (offset := upload["offset"]) < size:
            file.seek(offset)
            try:
                upload = server.ask(
                    "PUT",
                    f"uploads/{upload['id']}/parts/{offset}/",
                    data=file.read(upload["part_size"]),
                    headers={"Content-Type": "application/octet-stream"},
                )
            except Refused as refusal:
                if refusal.status not in _OUT_OF_STEP:
                    raise
                upload = server.get(f"uploads/{upload['id']}/")
                if (tries := tries + 1 if upload["offset"] == offset else 0) >= _MOST_TRIES_OF_A_PART:
                    raise Unreachable(f"The upload cannot get past byte {offset:,}: {refusal}") from refusal
            progress.update(bar, completed=upload["offset"])
    return str(upload["id"])
