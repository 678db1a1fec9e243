"""The address patterns of ACL whitelists (RemoteAddressStrategyFactory).

*    192.0.2.7    192.0.2.*    192.0.2.1-100    192.0.2.{1,2}    192.0.2.1,192.0.2.9
"""

import ipaddress
import re

from msgspec import Struct

from engine.protocol.errors import Malformed

_EVERYONE = ("*", "*.*.*.*", "*:*:*:*:*:*:*:*")
_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class AddressPattern(Struct, frozen=True):
    text: str
    ranges: tuple[tuple[_Address, _Address], ...]

    def matches(self, host: str) -> bool:
        if self.text in _EVERYONE:
            return True
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return False
        return any(
            low.version == address.version and int(low) <= int(address) <= int(high) for low, high in self.ranges
        )


def parse_pattern(text: str) -> AddressPattern:
    try:
        return AddressPattern(text, _ranges(text))
    except ValueError:
        raise Malformed(f"Netaddress examine Exception netaddress is {text}") from None


def _ranges(text: str) -> tuple[tuple[_Address, _Address], ...]:
    if not text.strip() or text in _EVERYONE:
        return ()
    if "*" in text or "-" in text:
        return (_span(text),)
    braces = re.fullmatch(r"(.*[.:])\{(.*)\}", text)
    hosts = [braces[1] + end for end in braces[2].split(",")] if braces else text.split(",")
    return tuple((address, address) for address in map(ipaddress.ip_address, hosts))


def _span(text: str) -> tuple[_Address, _Address]:
    """The first part with a `*` or a range decides; the parts after it are not looked at."""
    mark, count, top = (":", 8, "ffff") if ":" in text else (".", 4, "255")
    parts = text.split(mark)
    at = next(index for index, part in enumerate(parts) if "*" in part or "-" in part)
    low, high = ("0", top) if parts[at] == "*" else parts[at].split("-")
    rest = (len(parts) if "::" in text else count) - at - 1
    return (
        ipaddress.ip_address(mark.join([*parts[:at], low, *["0"] * rest])),
        ipaddress.ip_address(mark.join([*parts[:at], high, *[top] * rest])),
    )
