"""Tells this machine's addresses from others."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. No name is looked up, since its owner chooses the reply."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
