"""Recipes, credentials and back-off, which need no engine."""

import json
import time
from email.utils import formatdate
from itertools import pairwise
from urllib.parse import quote

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from harness.remote import credentials
from harness.remote.blame import MAX_DROPS, MIN_DROPS, drops_needed
from harness.remote.recipe import Recipe, Settings
from harness.remote.service import retry_after
from tests.hosted import TOKEN, Proxy, in_background

SECRET = "hunter2-SECRET"


@pytest.fixture
def proxy(monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN + "\r\n")
    monkeypatch.setattr("harness.remote.service.FIRST_PAUSE_SECONDS", 0.001)
    with in_background(Proxy().serving()) as running:
        yield running


def check(place, proxy, limits=""):
    place.write("r.toml", f'endpoint = "{proxy.url}"\nheaders.Authorization = "Bearer ${{TOKEN}}"\n[limits]\n{limits}')
    return place.hbench("remote check r.toml", status=1)


def test_the_shipped_recipes_render_without_their_variables(place, monkeypatch):
    monkeypatch.delenv("CF_API_TOKEN", raising=False)
    monkeypatch.setenv("CF_ACCOUNT_ID", SECRET)
    assert [each["name"] for each in json.loads(place.hbench("remote list --json"))] == ["generic", "kitesurf"]
    text = place.hbench("remote render kitesurf --json")
    plan = json.loads(text)
    assert plan["endpoint"].endswith("/accounts/${CF_ACCOUNT_ID}/browser-run/devtools/browser?browser=kitesurf")
    assert (plan["variables"]["CF_ACCOUNT_ID"], plan["variables"]["CF_API_TOKEN"]) == ("set", "not set")
    assert plan["attempts"] == len(plan["tasks"]) > 0 and SECRET not in text
    assert list(place.root.iterdir()) == []


def test_render_contacts_nothing_and_options_go_before_the_recipe(place, proxy):
    recipe = f'\ufeffendpoint = "{proxy.url}"\r\nselection.tags = ["purpose.smoke"]\r\nlimits.concurrency = 3\r\n'
    place.write("recipes/my service.TOML", recipe)
    plan = json.loads(place.hbench("remote render 'my service' --json --subset l1.raw_cdp --jobs 9 --k 2"))
    assert (plan["engine"], plan["selection"]) == ("my-service", "--subset l1.raw_cdp")
    assert plan["limits"]["concurrency"] == 3 and plan["attempts"] == 2 * len(plan["tasks"])
    assert proxy.arrivals == []


def test_the_comparable_subset_follows_from_the_fixtures_urls(place):
    def removed(fixtures):
        place.write("r.toml", f'endpoint = "ws://127.0.0.1:1"\n[fixtures]\n{fixtures}')
        return json.loads(place.hbench("remote render r.toml --json"))["not_comparable"]

    both, one, plain = map(removed, ['url="https://a.test"\ncross_url="https://b.test"', "", 'url="http://a.test"'])
    assert both.keys() < one.keys() < plain.keys()
    assert {"second site" in one[task] for task in one.keys() - both.keys()} == {True}
    assert any(".crypto." in task for task in plain.keys() - one.keys())
    assert "second connection" in both["l1.playwright.connection.reconnect_gives_a_clean_page"]


@pytest.mark.parametrize(
    ("recipe", "arguments", "message"),
    [
        (None, "", "either a RECIPE or --endpoint"),
        (None, "kitesurf --endpoint ws://127.0.0.1:1", "either a RECIPE or --endpoint"),
        (None, "kitsurf", "Did you mean kitesurf"),
        (None, f"ws://127.0.0.1:1/?token={SECRET}", "Put --endpoint before it"),
        (None, f"--endpoint 127.0.0.1:1/{SECRET}", "--endpoint: is not a URL"),
        (None, f"--endpoint ws://127.0.0.1:{SECRET}", "--endpoint: is not a URL"),
        (None, f"--endpoint ws://127.0.0.1:1 --header Authorization: Bearer {SECRET}", "single quotes"),
        (None, f"--endpoint ws://127.0.0.1:1 --header {SECRET}", "--header: is not a name"),
        (None, "--endpoint ws://127.0.0.1:1 --name Chrome", "names a local engine"),
        (None, "--endpoint ws://127.0.0.1:1 --subset l1.selenium", "No selected task can be judged"),
        (None, "--endpoint ws://127.0.0.1:1 --run-id quick", "reserved"),
        (None, "--endpoint ws://127.0.0.1:1 --resume", "--resume needs the run"),
        (None, f"--endpoint ws://127.0.0.1:1 --fixtures-url http://me:{SECRET}@127.0.0.1", "--fixtures-url: must be"),
        ('endpoint = "${NOT_SET_HERE}"', "r.toml", "r.toml: endpoint: needs NOT_SET_HERE in the environment"),
        (f'endpoint = "ws://127.0.0.1:1"\ntoken = "{SECRET}"', "r.toml", "r.toml: token: is not a known field"),
        (f'endpoint = "ws://127.0.0.1:1"\nheaders.X = "{SECRET}\\nY: z"', "r.toml", "headers.X: the value is not one"),
        ('endpoint = "ws://127.0.0.1:1"\nlimits.concurrency = 0', "r.toml", "r.toml: limits.concurrency:"),
        (f"endpoint = ws://{SECRET}", "r.toml", "r.toml: not valid TOML"),
    ],
)
def test_bad_input_is_refused_without_repeating_a_credential(place, recipe, arguments, message):
    place.write("r.toml", recipe or "")
    text = place.hbench(f"remote run {arguments}", status=2)
    assert message in text and SECRET not in text
    assert not (place.root / "runs").exists()


def test_a_browser_on_another_machine_needs_a_public_url(place):
    assert "needs the fixtures' public URL" in place.hbench("remote render --endpoint wss://browsers.invalid", status=2)


@given(
    st.text("abcXYZ019-_.~+=/:@ ", min_size=8, max_size=30).filter(lambda text: "X" in text),
    st.sampled_from(["ws://h/?token={}", "ws://h/{}/cdp", "wss://me:{}@h/", "https://{}@h", "ws://h/?a=1&{}"]),
)
def test_a_credential_anywhere_in_a_url_is_neither_shown_nor_echoed(secret, template):
    recipe = Recipe(Settings(endpoint=template.format(quoted := quote(secret, safe=""))), "remote", None)
    access = credentials.resolve(recipe)
    echo = f"{access.url} {access.headers} {json.dumps(secret)} {quoted}"
    for text in (credentials.shown_endpoint(recipe), access.redact(echo), repr(access)):
        assert secret not in text and quoted not in text
    assert all(value not in access.redact(echo) for value in access.headers.values())


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("7", 7), (formatdate(1030, usegmt=True), 30), (formatdate(5), 0), ("-1", 0), ("nan", 0), ("soon", 0), ("", 0)],
)
def test_retry_after_is_seconds_or_a_date(value, seconds):
    assert retry_after(value, at=1000) == seconds


@given(st.integers(0, 1000), st.integers(0, 1000))
def test_a_less_reliable_path_never_needs_fewer_drops_for_a_crash(drops, others):
    assert MIN_DROPS <= drops_needed(drops, drops + others) <= drops_needed(drops + 1, drops + others + 1) <= MAX_DROPS


def test_a_rate_limit_is_retried_a_bounded_number_of_times_and_never_before_retry_after(place, proxy):
    proxy.refuse_share, proxy.retry_after = 1, "0.1"
    text = check(place, proxy, "retries = 2")
    assert "HTTP 429 Slow down, ***" in text and len(proxy.arrivals) == 3
    assert all(later - earlier >= 0.1 for earlier, later in pairwise(proxy.arrivals))


def test_new_browsers_keep_to_the_rate(place, proxy):
    proxy.refuse_share, proxy.retry_after, before = 1, "0", time.monotonic()
    check(place, proxy, "retries = 3\nbrowsers_per_minute = 300")
    assert len(proxy.arrivals) == 4
    assert all(arrival - before >= number * 0.2 for number, arrival in enumerate(proxy.arrivals))


def test_a_wait_past_the_limit_is_not_cut_short_but_given_up(place, proxy):
    proxy.refuse_share, proxy.retry_after = 1, "86400"
    assert "asks to wait 86400 s" in check(place, proxy) and len(proxy.arrivals) == 1


def test_wrong_credentials_are_tried_once(place, proxy, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    text = check(place, proxy)
    assert "HTTP 401" in text and "Check the credentials" in text and SECRET not in text and len(proxy.arrivals) == 1


def test_a_redirect_does_not_take_the_credentials_elsewhere(place, proxy):
    with in_background(Proxy().serving()) as other:
        proxy.on_connect = lambda: web.Response(status=307, headers={"Location": other.url.replace("ws:", "http:")})
        assert "HTTP 307" in check(place, proxy) and other.arrivals == []
