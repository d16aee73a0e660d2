"""Where a request came from, for rate limits."""

import ipaddress

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """Only what our own proxies added to X-Forwarded-For is believed. An IPv6 network counts as one."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    # With fewer hops than proxies, the request came round them.
    proxies = settings.CLEANROOM_PROXY_COUNT
    for hop in (hops[-1 - proxies] if proxies < len(hops) else "", hops[-1]):
        try:
            address = ipaddress.ip_address(hop.strip())
        except ValueError:
            continue
        if isinstance(address, ipaddress.IPv6Address):
            return str(address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64))
        return str(address)
    return "unknown"
