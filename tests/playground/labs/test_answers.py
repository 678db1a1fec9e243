"""Answers are read as a person would read them, and are held against the live cluster."""

import pytest

from playground.labs.answers import choice, says

RIGHT = {
    "4": ["4 queues", "４", "four", "Four queues.", "4个", "四个队列", "一共四个", "it has 4", "`4`", "04"],
    "2": ["2台", "两台", "both", "twice", "两个"],
    "0": ["none", "没有", "一个都没有", "zero"],
    "72": ["72h", "72 hours", "七十二小时", "seventy-two"],
    "548": ["五百四十八", "five hundred and forty-eight", "offset 548"],
    "1024": ["1,024"],
    "shop": ["SHOP", "the group shop", "shop 组", "“shop”", "是shop。"],
    "127.0.0.1@billing": ["it is 127.0.0.1@billing."],
}
WRONG = {
    "4": ["", "14", "4.5", "-4", "4k", "4万", "2 or 4", "not 4", "不是4", "十四", "fourteen", "c4", "forty"],
    "shop": ["shop-v2", "shopping", "shop or audit", "不是 shop"],
    "order-2": ["2", "order-22"],
}


@pytest.mark.parametrize(("cases", "verdict"), [(RIGHT, True), (WRONG, False)])
def test_an_answer_may_have_words_around_it_and_no_rival(cases, verdict):
    assert [text for answer, texts in cases.items() for text in texts if says(text, answer) != verdict] == []


def test_a_choice_is_made_by_its_number_or_its_words():
    given = ["2.", "选2", "never", "3", "1 or 2"]
    assert [choice(text, ["Never", "1"]) for text in given] == [2, 2, 1, None, None]


def test_after_the_offered_fix_the_number_on_the_screen_is_right_and_so_is_the_one_before(play):
    play("lab open 4\nlab answer 2\nwhy Orders\nfix")
    assert 'It is not "8"' in play.refused("lab answer 8").message
    assert play("lab answer 16 queues")["done"] >= 2 and "at the time you looked" not in play.text
    play("lab restart\nwhy Orders\nfix\nlab answer 2\nlab answer 4")
    assert "Now it is 16" in play.text


def test_a_number_that_keeps_changing_is_right_as_it_was_seen(play):
    play("lab open 21\nlab answer 3\nconf set broker-a playground.diskSize=4M")
    seen = play("advance 90s\nshow group audit")["lag"]
    assert 200 < seen < play("advance 10s\nshow group audit")["lag"]
    assert play(f"lab answer {seen}")["done"] == 2


def test_the_offered_fix_is_still_on_offer_after_a_prediction(play):
    assert play("lab open 4\nlab answer 1\nfix")["symptom"] != "remains"
    assert play("lab answer 16 queues")["done"] > 1
