from types import SimpleNamespace

import msgspec
import pytest

from engine.client import ledger
from engine.client.ledger import Ledger, digest_of


@pytest.mark.parametrize("distinct", [3, 40])
def test_a_ledger_is_bounded_and_reads_back_as_it_was(monkeypatch, distinct):
    monkeypatch.setattr(ledger, "REMEMBERED", 10)
    live, names = Ledger(), [digest_of(f"Orders#订单-{number}") for number in range(distinct)]
    for position in range(40):
        live.note(names[position % distinct], SimpleNamespace(physical_offset=position))
    again = msgspec.json.decode(data := msgspec.json.encode(live), type=Ledger)
    known = [position for position in map(again.handled_from, names) if position is not None]
    assert sorted(known) == list(range(40 - min(distinct, 10), 40))
    assert len(data) < 400


def test_one_that_is_cut_short_is_refused():
    with pytest.raises(ValueError, match="damaged"):
        msgspec.json.decode(b'{"packed_recent":"AAAA"}', type=Ledger)
