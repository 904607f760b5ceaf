"""`--listen 0.0.0.0:9090`. test_access.py runs these in a network of their own."""

import pytest
from playwright.sync_api import expect

from tests.host.topologies import DEAD, chain
from tests.observe.watching import get, planted
from tests.support.browser import chromium
from tests.support.network import HUB, open_hub

CARD = "4111-1111-1111-1111"
TOKEN = "correct-horse-battery"
PAGE = f"http://{HUB}:9090/"
PRIVATE = ["", "index.html", "main.js", "status.json", "history.json", "metrics/../status.json"]


@pytest.fixture(scope="module", autouse=True)
def network():
    open_hub()


@pytest.fixture
def start_shop(start_endless):
    """Starts a host whose bolt has quoted a card in an error, and checks the open paths."""

    def start(**env):
        topology = chain({"dead_letters": DEAD}, pay=planted(reject=CARD, error=f"bad card {CARD}"))
        host = start_endless(topology, [CARD], arguments=["--listen", "0.0.0.0:9090"], env=env)
        host.wait_for_log(CARD)
        dead = 'spout_dead_total{topology="test",component="in"} 1'
        host.wait_until(lambda: dead in get(host, "metrics", at=PAGE)[1], "the dead letter")
        for path in "healthz", "readyz", "metrics":
            code, body = get(host, path, at=PAGE, Host="pod.shop.test")
            assert (code, CARD in body) == (200, False)
        return host

    return start


@pytest.mark.parametrize("env", [{}, {"POLYBOLT_PAGE_TOKEN": ""}])
def test_without_a_token_the_page_is_off(start_shop, env):
    host = start_shop(**env)

    off = "the page is off: beyond loopback it needs a token in POLYBOLT_PAGE_TOKEN\n"
    for at in PAGE, "http://127.0.0.1:9090/":
        assert {get(host, path, at=at, Authorization="Bearer ") for path in PRIVATE} == {(403, off)}
    assert off in host.log


def test_the_token_opens_the_page_to_a_script_and_a_browser(start_shop):
    host = start_shop(POLYBOLT_PAGE_TOKEN=f"{TOKEN}\n")

    assert {get(host, path, at=PAGE)[0] for path in PRIVATE} == {401}
    assert CARD in get(host, "status.json", at=PAGE, Authorization=f"Bearer {TOKEN}")[1]
    with chromium() as browser:
        stranger = browser.new_page(http_credentials={"username": "me", "password": "guess"})
        assert stranger.goto(PAGE).status == 401

        asked = browser.new_page(http_credentials={"username": "me", "password": TOKEN})
        asked.goto(PAGE)
        linked = browser.new_page()
        linked.goto(PAGE.replace("//", f"//me:{TOKEN}@"))
        for page in asked, linked:
            expect(page.locator("#details")).to_contain_text(f"bad card {CARD}")
            expect(page.locator(".node")).to_have_count(4)
    assert TOKEN not in host.stop().log
