"""Who has a place in a classroom. A seat is a home, named after the secret in its visitor's cookie."""

import hashlib
import hmac
import itertools
import json
import secrets
import shutil
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from engine.store.files import write_atomically
from playground.labs import progress
from playground.labs.report import NAME_FILE
from playground.text.words import LANGUAGES, plain

FORMAT = 1
SEAT_FILE = "seat.json"
KEPT_WHEN_CLEARED = (SEAT_FILE, NAME_FILE, progress.FILE_NAME, "config")
FREED = "freed"
LONGEST_NAME = 40
CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike on a projector
MOST_GUESSES, GUESS_WINDOW = 10, 60.0


@dataclass(frozen=True)
class Seat:
    home: Path

    @property
    def is_taken(self) -> bool:
        return (self.home / SEAT_FILE).is_file()

    @property
    def name(self) -> str:
        try:
            return (self.home / NAME_FILE).read_text("utf-8", "replace").strip()
        except OSError:
            return ""

    @property
    def language(self) -> str:
        try:
            chosen = json.loads((self.home / SEAT_FILE).read_bytes())["lang"]
        except (OSError, ValueError, KeyError, TypeError):
            chosen = None
        return str(chosen) if chosen in LANGUAGES else LANGUAGES[0]

    def describe(self, name: str, language: str) -> None:
        write_atomically(self.home / NAME_FILE, plain(name).strip()[:LONGEST_NAME].encode())
        write_atomically(self.home / SEAT_FILE, json.dumps({"format": FORMAT, "lang": language}).encode())

    def clear(self) -> None:
        """Deletes the cluster and its saves. Finished labs stay finished; half-done ones went with the cluster."""
        progress.update(self.home, progress.Progress.start_over)
        for path in self.home.iterdir():
            if path.name not in KEPT_WHEN_CLEARED:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def free(self) -> None:
        """The home moves, whole, to where it no longer counts as a seat."""
        if self.is_taken:
            (freed := self.home.with_name(FREED)).mkdir(exist_ok=True)
            places = (freed / f"{self.home.name}-{number}" for number in itertools.count(1))
            self.home.rename(next(place for place in places if not place.exists()))


class Seats:
    def __init__(self, folder: Path, most: int) -> None:
        self.folder = folder
        self.most = most
        self._key = secrets.token_bytes(32)

    @property
    def taken(self) -> list[Seat]:
        return [Seat(path.parent) for path in sorted(self.folder.glob(f"*/{SEAT_FILE}"))]

    def _seat(self, token: str) -> Seat:
        # The folder's name is shown to its visitor and to the teacher, and must not be enough to take the seat.
        return Seat(self.folder / hashlib.sha256(token.encode("utf-8", "replace")).hexdigest()[:16])

    def find(self, token: str) -> Seat | None:
        seat = self._seat(token)
        return seat if seat.is_taken else None

    def was_freed(self, token: str) -> bool:
        return any((self.folder / FREED).glob(f"{self._seat(token).home.name}-*"))

    def take(self, ticket: str, name: str, language: str) -> str | None:
        """The seat's secret, or None when the room is full. One ticket gets one seat, however often it is shown."""
        token = hmac.new(self._key, ticket.encode("utf-8", "replace"), "sha256").hexdigest()
        if self.find(token) is None and len(self.taken) >= self.most:
            return None
        self._seat(token).describe(name, language)
        return token


class JoinCode:
    """The join code, and a limit on guessing it."""

    def __init__(self) -> None:
        letters = "".join(secrets.choice(CODE_LETTERS) for _ in range(8))
        self.code = f"{letters[:4]}-{letters[4:]}"
        self._misses: deque[tuple[float, str]] = deque(maxlen=10_000)

    def is_barred(self, address: str) -> bool:
        since = time.monotonic() - GUESS_WINDOW
        return sum(who == address and when > since for when, who in self._misses) >= MOST_GUESSES

    def admits(self, typed: str, address: str) -> bool:
        guess = "".join(filter(str.isalnum, typed)).upper().encode("utf-8", "replace")
        if secrets.compare_digest(guess, self.code.replace("-", "").encode()):
            return True
        self._misses.append((time.monotonic(), address))
        return False
