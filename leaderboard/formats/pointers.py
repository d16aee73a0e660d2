"""Fetches a solution or a log that an upload only points to."""

import hashlib
import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, quote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

from evaluation.environment import MIB, from_environment
from evaluation.text import TextError
from leaderboard.formats.documents import read_head
from leaderboard.formats.run import Pointer, UploadLimits, one_line

_REDIRECTS = (301, 302, 303, 307, 308)
_TRY_LATER = (408, 429, 500, 502, 503, 504)
_SILENCE_SECONDS = 60


class PointerError(Exception):
    """A failed fetch, with a reason fit to show the team. Only a `temporary` one is worth a retry."""

    def __init__(self, reason: str, *, temporary: bool = False) -> None:
        super().__init__(one_line(reason, 400))
        self.temporary = temporary


@dataclass(frozen=True)
class PointerSettings:
    """The rules for fetching. Each field is set by `CLEANROOM_POINTER_<FIELD>`."""

    hosts: tuple[str, ...] = ("huggingface.co", "*.huggingface.co", "hf.co", "*.hf.co")
    """Each is a name, or `*.` and a domain, with an optional port. Plain HTTP needs `http://` before it."""
    seconds: float = 900.0
    redirects: int = 5

    @classmethod
    def from_environment(cls) -> Self:
        return from_environment(cls, "POINTER_")


def fetch(
    pointer: Pointer,
    destination: Path,
    limits: UploadLimits | None = None,
    settings: PointerSettings | None = None,
) -> str:
    """Write the file to `destination` and give its SHA-256, or raise PointerError and leave no file."""
    limits = limits or UploadLimits.from_environment()
    settings = settings or PointerSettings.from_environment()
    partial = destination.with_name(f"{destination.name}.partial")
    try:
        digest = hashlib.sha256()
        with partial.open("wb") as file:
            for chunk in _download(pointer.url, limits, settings):
                digest.update(chunk)
                file.write(chunk)
        read_head(partial)
        if pointer.sha256 and digest.hexdigest() != pointer.sha256.lower():
            raise PointerError(f"The download's SHA-256 is {digest.hexdigest()}, not {pointer.sha256}.")
        partial.replace(destination)
        return digest.hexdigest()
    except TextError as error:
        raise PointerError(str(error)) from error
    finally:
        partial.unlink(missing_ok=True)


def check_address(url: str, settings: PointerSettings | None = None) -> SplitResult:
    """Raise PointerError unless the operator allows this address. Nothing is contacted."""
    settings = settings or PointerSettings.from_environment()
    try:
        address = urlsplit(url)
        origin = _origin(address)
    except ValueError as error:
        raise PointerError("The pointer's address is not valid.") from error
    if address.scheme not in ("http", "https") or not re.fullmatch(
        r"[A-Za-z0-9.-]+(:[0-9]+)?", address.netloc
    ):
        raise PointerError("The pointer's address must be http or https, with a plain host name.")
    if not any(_allows(entry, origin) for entry in settings.hosts):
        place = f"{address.scheme}://{address.netloc}"
        raise PointerError(f"{place} is not among the hosts allowed here (CLEANROOM_POINTER_HOSTS).")
    return address


def _origin(address: SplitResult) -> tuple[str, str, int]:
    default_port = 443 if address.scheme == "https" else 80
    return address.scheme, address.hostname or "", default_port if address.port is None else address.port


def _allows(entry: str, origin: tuple[str, str, int]) -> bool:
    try:
        scheme, host, port = _origin(urlsplit(entry if "://" in entry else f"https://{entry}"))
    except ValueError:
        return False
    host_fits = origin[1].endswith(host[1:]) if host.startswith("*.") else origin[1] == host
    return host_fits and (scheme, port) == (origin[0], origin[2])


def _download(url: str, limits: UploadLimits, settings: PointerSettings) -> Iterator[bytes]:
    deadline = time.monotonic() + settings.seconds
    for _ in range(settings.redirects + 1):
        address = check_address(url, settings)
        with _get(address, deadline) as response:
            if response.status in _REDIRECTS and (location := response.getheader("Location")):
                url = urljoin(url, location)
                continue
            if response.status != 200:
                reason = f"{address.hostname} answered with status {response.status}."
                raise PointerError(reason, temporary=response.status in _TRY_LATER)
            yield from _body(response, limits)
            return
    raise PointerError(f"There are more than {settings.redirects} redirects (CLEANROOM_POINTER_REDIRECTS).")


def _body(response: HTTPResponse, limits: UploadLimits) -> Iterator[bytes]:
    promised, received = response.length or 0, 0
    limits.check("solution_bytes", promised, "The size of the download")
    while chunk := response.read(MIB):
        received += len(chunk)
        limits.check("solution_bytes", received, "The size of the download")
        yield chunk
    if received < promised:
        raise PointerError("The download was cut off.", temporary=True)


@contextmanager
def _get(address: SplitResult, deadline: float) -> Iterator[HTTPResponse]:
    """Send a GET with `http.client`, which contacts only the checked host and adds no credentials."""
    too_slow = PointerError("The download took too long (CLEANROOM_POINTER_SECONDS).", temporary=True)
    connection = _connection(address, max(0.01, min(_SILENCE_SECONDS, deadline - time.monotonic())))
    watchdog = None
    try:
        connection.connect()
        # A timeout bounds only silence. This stops a host that sends a byte now and then.
        watchdog = threading.Timer(deadline - time.monotonic(), _shut_down, [connection.sock])
        watchdog.start()
        target = (address.path or "/") + (f"?{address.query}" if address.query else "")
        headers = {"User-Agent": "cleanroom-leaderboard"}
        connection.request("GET", quote(target, safe="!$%&'()*+,/:;=?@[]~"), headers=headers)
        with connection.getresponse() as response:
            yield response
    except TextError:
        raise
    except (OSError, HTTPException, ValueError, PointerError) as error:
        if time.monotonic() >= deadline:
            raise too_slow from error
        if isinstance(error, PointerError):
            raise
        cause = getattr(error, "strerror", None) or "its answer broke off or could not be read"
        raise PointerError(
            f"The download from {address.hostname} failed: {cause}.", temporary=True
        ) from error
    finally:
        if watchdog:
            watchdog.cancel()
        connection.close()
    if time.monotonic() >= deadline:
        raise too_slow


def _connection(address: SplitResult, timeout: float) -> HTTPConnection:
    scheme, host, port = _origin(address)
    if scheme == "http":
        return HTTPConnection(host, port, timeout)
    context = ssl.create_default_context()
    proxy = urlsplit(getproxies().get("https", ""))
    if not proxy.hostname or proxy_bypass(host):
        return HTTPSConnection(host, port, timeout=timeout, context=context)
    connection = HTTPSConnection(proxy.hostname, proxy.port or 80, timeout=timeout, context=context)
    connection.set_tunnel(host, port)
    return connection


def _shut_down(connected: socket.socket) -> None:
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)
