"""The way to a real cluster: its name servers' addresses, and ACL credentials, which never go on a command line."""

import os
from pathlib import Path

from engine.protocol.errors import Malformed
from engine.protocol.signing import Credentials
from engine.runtime.tcp import split_address
from playground.text.problems import Problem, unreadable
from playground.text.words import t

ACCESS_KEY, SECRET_KEY = "MQPLAY_ACCESS_KEY", "MQPLAY_SECRET_KEY"
MAX_BYTES = 1 << 16


def name_server_list(text: str) -> list[str]:
    """As namesrvAddr: HOST:PORT, or several with semicolons between them."""
    addresses = [part.strip() for part in text.split(";") if part.strip()] or [text]
    for address in addresses:
        try:
            split_address(address)
        except Malformed:
            raise Problem(t("errors.not_address", word=address)) from None
    return addresses


def find_credentials(file: Path | None = None) -> Credentials | None:
    """From a file in the form of RocketMQ's conf/tools.yml, or else from the environment."""
    if file is not None:
        return _read(file)
    access, secret = os.environ.get(ACCESS_KEY), os.environ.get(SECRET_KEY)
    if bool(access) != bool(secret):
        raise Problem(t("errors.half_credentials", name=SECRET_KEY if access else ACCESS_KEY))
    return Credentials(access, secret) if access and secret else None


def _read(file: Path) -> Credentials:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with file.open("rb") as stream:
            plain = YAML(typ="base").load(stream.read(MAX_BYTES))
    except OSError as error:
        raise unreadable(file, error) from None
    except (YAMLError, RecursionError):
        plain = None  # its message would quote the line, secret and all
    keys = [plain.get(name) if isinstance(plain, dict) else None for name in ("accessKey", "secretKey")]
    if not all(key and isinstance(key, str) for key in keys):
        raise Problem(t("errors.credentials_file", path=str(file)))
    return Credentials(*map(str, keys))
