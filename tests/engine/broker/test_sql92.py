import pytest

from engine.broker.sql92 import compile_expression
from engine.protocol.errors import Malformed

MESSAGE = {"region": "eu", "amount": "150", "price": "1.5", "vip": "true", "TAGS": "it's", "notes": "x"}


@pytest.mark.parametrize(
    ("expression", "matches"),
    [
        ("region = 'eu' AND amount BETWEEN 100 AND 200", True),
        ("region <> 'eu' or amount not between 100 and 200", False),
        ("region IN ('cn', 'eu') AND TAGS = 'it''s'", True),
        ("region NOT IN ('eu')", False),
        ("amount >= 150 AND price < 2.0 AND vip = TRUE AND vip", True),
        ("missing IS NULL AND notes IS NOT NULL", True),
        ("missing = 1", False),
        ("NOT (missing = 1)", False),
        ("missing = 1 OR amount > -1", True),
        ("price > 1", False),
        ("region > 1 OR TRUE", False),
    ],
)
def test_evaluation(expression, matches):
    assert compile_expression(expression)(MESSAGE) is matches


@pytest.mark.parametrize(
    "expression", ["", "a =", "a > 'text'", "a = NULL", "a BETWEEN 2 AND 1", "5", "a LIKE 'x'", "NOT " * 500 + "a"]
)
def test_what_rocketmq_would_not_compile(expression):
    with pytest.raises(Malformed):
        compile_expression(expression)
