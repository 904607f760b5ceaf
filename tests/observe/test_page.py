"""The page, in Chromium."""

import itertools
import re
import socket
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.host.topologies import DEAD, chain, sink
from tests.observe.watching import (
    HOSTILE,
    LISTEN,
    SHOWN,
    address,
    await_report,
    get,
    planted,
)
from tests.support.browser import chromium

PAYLOAD = "only-in-the-records"
NAME = "<b>slow</b>"


def test_the_page_shows_a_run_and_keeps_text_as_text(start_host, given):
    given(["bad", *(f"{PAYLOAD}:{n}" for n in range(20_000))])
    bolts = {
        "check": planted(reject="bad", error=HOSTILE, metrics=[HOSTILE]),
        NAME: planted({"parallelism": 2}, sleep=0.02),
    }
    topology = chain({"dead_letters": DEAD}, **bolts)
    topology["sinks"]["constructor"] = sink("in", "copy.jsonl")
    host = start_host(topology, *LISTEN)
    requests, bodies, complaints = [], [], []

    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        await_report(host, lambda report: report["errors"], "the error")
        policy = page.goto(address(host)).headers["content-security-policy"]

        expect(page.locator(".node.marked")).to_have_text(re.compile(f"^{NAME}.*2 tasks.*Waiting$"))
        expect(page.locator(".verdict code").first).to_have_text("concurrency")
        expect(page.locator(".node")).to_have_count(6)
        expect(page.locator(".edge")).to_have_count(5)
        expect(page.locator(".chart .main .line")).to_have_count(3)
        expect(page.locator(".chart b").first).to_have_text(re.compile(r"^[1-9][\d.]*/s$"))
        expect(page.get_by_label("Partitions").locator("h3")).to_contain_text("in.txt")

        page.locator("summary", has_text="check").click()
        uptime = page.locator(".facts").inner_text()
        expect(page.locator(".facts")).not_to_have_text(uptime)
        expect(page.locator("details[open] pre")).to_contain_text(SHOWN)
        assert page.locator("main img, main script, main b b, form, button, input").count() == 0
        assert page.title() == "test · polybolt"
        bodies += [page.content(), *(get(host, path)[1] for path in ("status.json", "metrics"))]

        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 360, "height": 700})
        expect(page.locator("body")).not_to_have_css("background-color", light)
        expect(page.locator("#graph .downward .node")).to_have_count(6)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert complaints == []

        host.kill()
        expect(page.get_by_role("alert")).to_be_visible()

    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert all(url.startswith(address(host)) for url in requests)
    assert not any(PAYLOAD in body for body in bodies)


def overlap(a, b):
    return all(
        a[start] < b[start] + b[size] and b[start] < a[start] + a[size]
        for start, size in [("x", "width"), ("y", "height")]
    )


def test_a_large_graph_has_room_for_every_component(start_endless):
    topology = chain(a=planted(), b=planted(), c=planted())
    for number in range(24):
        feeders = [["in"], ["a"], ["in", "c"], ["a", "b", "c"]][number % 4]
        topology["sinks"][f"{'long ' * number}{number}"] = sink("in", f"{number}.jsonl") | {
            "inputs": feeders
        }
    host = start_endless(topology, ["a"], arguments=LISTEN)
    await_report(host, lambda report: report["sinks"]["out"]["written"], "the record")
    boxes = "all => all.map(each => each.getBoundingClientRect().toJSON())"

    with chromium() as browser:
        page = browser.new_page()
        for width in 1400, 360:
            page.set_viewport_size({"width": width, "height": 900})
            page.goto(address(host))
            expect(page.locator(".node")).to_have_count(29)
            bodies = page.locator(".node .body").evaluate_all(boxes)
            names = page.locator(".node .name").evaluate_all(boxes)

            assert not any(overlap(*pair) for pair in itertools.combinations(bodies, 2))
            assert all(
                name["right"] < body["right"] for name, body in zip(names, bodies, strict=True)
            )
            assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_server_is_read_only_and_knows_its_names(start_endless, run_host):
    host = start_endless(chain(), ["a"], arguments=[*LISTEN, "--allow-host", "Page.test"])
    await_report(host, lambda report: report["sinks"]["out"]["written"], "the record")
    place = urlsplit(address(host))

    for name in "localhost:1", "page.test", "10.0.0.7:9090":
        assert get(host, "", Host=name)[0] == 200
    for path in "", "status.json", "metrics":
        assert get(host, path, Host="other.test")[0] == 403
    assert get(host, "", "POST")[0] == 405
    assert get(host, "healthz", "HEAD") == (200, "")
    for path in "../../Cargo.toml", "%2e%2e/web.rs", "tsconfig.json", "/etc/x.js":
        assert get(host, path)[0] == 404
    with socket.create_connection((place.hostname, place.port)) as silent:
        silent.sendall(b"GET / HT")
        assert get(host, "healthz")[0] == 200

    taken = run_host(chain(), "--listen", place.netloc, code=1)
    assert f"cannot listen at {place.netloc}: Address already in use" in taken.log
    assert "write HOST:PORT" in run_host(chain(), "--listen", "localhost", code=2).log
