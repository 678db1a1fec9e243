"""How a container starts its broker, proxy or controller: its command, read as a shell would. Nothing is run."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field
from typing import Literal

from engine.snapshot.containers import Container

Part = Literal["broker", "proxy", "controller"]
# A name server holds a controller if its conf says so.
_PROGRAMS: dict[str, Part] = {
    "mqbroker": "broker",
    "mqproxy": "proxy",
    "mqcontroller": "controller",
    "mqnamesrv": "controller",
}
_WITH_VALUE = {
    "-c": "conf",
    "--configFile": "conf",
    "-bc": "conf",
    "--brokerConfigPath": "conf",
    "-n": "name_servers",
    "--namesrvAddr": "name_servers",
    "-pc": "proxy_conf",
    "--proxyConfigPath": "proxy_conf",
    "-pm": "mode",
    "--proxyMode": "mode",
}
_WRITES = re.compile(
    r"\b(sed|envsubst|tee|cp|mv|ln|awk)\b.*\.(conf|properties)\b|>\s*\S*(\.conf|\.properties|\$)", re.S
)


@dataclass
class Launch:
    options: dict[str, str] = field(default_factory=dict)  # by the names in _WITH_VALUE
    stray: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # that it changes to first
    environment: dict[str, str] = field(default_factory=dict)  # that it sets first
    writes_conf: bool = False


def launch_of(container: Container, part: Part = "broker") -> Launch | None:
    """None if the command does not show that part being started. In local mode one process is both."""
    words = list(container.command)
    if words[:1] == ["broker"] or (container.role == "broker" and not container.runs("mqbroker")):
        words = ["mqbroker", *words[1:]]
    launch = Launch()
    return launch if _find(words, launch, part, 0) else None


def _find(words: list[str], launch: Launch, part: Part, depth: int) -> bool:
    for at, word in enumerate(words):
        started = "broker" if word.endswith(".BrokerStartup") else _PROGRAMS.get(posixpath.basename(word))
        if started and (started == "controller") == (part == "controller"):
            found = Launch()
            _take_options(words[at + 1 :], found)
            is_local = found.options.get("mode", "").lower() == "local"
            if is_local or started == part:
                launch.options, launch.stray = found.options, found.stray
                return True
            return False
        if at and re.fullmatch(r"-[a-z]*c[a-z]*", words[at - 1]) and " " in word.strip() and depth < 4:
            return _find_in_script(word, launch, part, depth + 1)
    return False


def _find_in_script(script: str, launch: Launch, part: Part, depth: int) -> bool:
    launch.writes_conf |= _WRITES.search(script.rpartition("mqbroker")[0]) is not None
    lexer = shlex.shlex(re.sub(r"(?m)^\s*#.*|\\\n", " ", script), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip("();<>|&\n"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return False
    for command in filter(None, commands):
        for word in command[command[0] == "export" :]:
            if not (assigned := re.fullmatch(r"(\w+)=(.*)", word, re.S)):
                break
            launch.environment[assigned[1]] = assigned[2]
        launch.folders += command[1:2] if command[0] == "cd" else []
        if command[0] not in ("echo", "printf", "chmod", "chown", "ls", "sed") and _find(command, launch, part, depth):
            return True
    return False


def _take_options(words: list[str], launch: Launch) -> None:
    rest = iter(words)
    for word in rest:
        flag, equals, attached = word.partition("=")
        if flag in _WITH_VALUE:
            launch.options[_WITH_VALUE[flag]] = attached if equals else next(rest, "")
        elif word == "--enable-proxy":
            launch.options["mode"] = "local"
        elif equals:
            launch.stray.append(word)
