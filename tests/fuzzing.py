"""Seeded mutation of sound inputs. MQPLAY_FUZZ_ROUNDS multiplies the rounds, and MQPLAY_FUZZ_SEED changes them."""

import os
import random

import pytest
from hypothesis import HealthCheck, settings

SCALE = int(os.environ.get("MQPLAY_FUZZ_ROUNDS", "1"))
SEED = os.environ.get("MQPLAY_FUZZ_SEED", "0")
# For hypothesis: the same examples in every run, and no limit on time.
seeded = settings(
    derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
_EDGES = [b"\0", b"\xff" * 4, b"\x7f\xff\xff\xff", b"\x80\0\0\0", b"\0\0\0\0", b"\xed\xa0\x80", b"\xef\xbb\xbf"]
_MARKS = [
    *(bytes([mark]) for mark in b"{}[]:,\"'\\#=&*!|-% \t\r\n"),
    *(
        b"-1",
        b"9" * 30,
        b"9" * 5000,
        b"1e999",
        b"nan",
        b"null",
        b"\\u",
        b"\\ud800",
        b"/*",
        b"<<: ",
        b"&a ",
        b"*a",
        b"? ",
    ),
    *(text.encode() for text in ("²", "٣", "＝", "\u2028", "\x85", "..", "!!binary ", "!!set ", "2025-13-45")),
]


def mutated(rng, data, others):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        at = rng.randrange(len(data) + 1)
        end = at + rng.choice((0, 1, 1, 2, 4, 16))
        other = rng.choice(others)
        piece = other[(start := rng.randrange(len(other))) : start + rng.randrange(1, 40)]
        choice = rng.choice((rng.choice(_EDGES), rng.choice(_MARKS), rng.choice(_MARKS), rng.randbytes(1), b"", piece))
        data[at : None if rng.random() < 0.05 else end] = choice
    return bytes(data)


def fuzz(read, samples, refusal, rounds):
    """`read` takes each mutant or raises `refusal`. Both must happen, or the mutants are not getting anywhere."""
    rng, outcomes = random.Random(SEED), set()
    for _ in range(rounds * SCALE):
        data = mutated(rng, rng.choice(samples), samples)
        try:
            read(data)
            outcomes.add("taken")
        except refusal:
            outcomes.add("refused")
        except Exception as error:
            pytest.fail(f"{error!r} on {data!r}"[:6000])
    assert outcomes == {"taken", "refused"}
