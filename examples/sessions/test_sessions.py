import pytest
from sessions import Sessions

from polybolt.testing import KeyedHarness

MINUTE = 60_000


@pytest.fixture
def sessions() -> KeyedHarness:
    return KeyedHarness(Sessions(), key=["user"], order="time", conf={"gap_minutes": 30})


def click(sessions: KeyedHarness, minute: int, page: object) -> None:
    sessions.feed({"user": "u", "page": page}, time=minute * MINUTE)


def test_a_session_ends_after_a_quiet_spell(sessions: KeyedHarness) -> None:
    click(sessions, 20, "/cart")
    click(sessions, 0, "/")
    assert sessions.advance_watermark(50 * MINUTE).emitted == []
    assert sessions.timers("u") == {"quiet": 50 * MINUTE}
    sessions.advance_watermark(51 * MINUTE)
    assert sessions.emitted == [["u", 0, 20 * MINUTE, 2, "/", "/cart", "quiet"]]
    assert sessions.keys == []


def test_a_logout_ends_it_at_once_and_the_next_click_begins_another(sessions: KeyedHarness) -> None:
    for minute, page in enumerate(["/", "/logout", "/help"]):
        click(sessions, minute, page)
    assert sessions.finish().emitted == [
        ["u", 0, MINUTE, 2, "/", "/logout", "logout"],
        ["u", 2 * MINUTE, 2 * MINUTE, 1, "/help", "/help", "quiet"],
    ]


def test_a_bad_or_late_click_is_in_no_session(sessions: KeyedHarness) -> None:
    click(sessions, 0, None)
    sessions.advance_watermark(5 * MINUTE)
    click(sessions, 4, "/")
    assert sessions.finish().emitted == []
    assert sessions.rejected == [{"user": "u", "page": None}]
    assert sessions.late == [{"user": "u", "page": "/"}]
