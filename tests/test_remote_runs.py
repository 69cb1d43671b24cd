"""Real engines as remote endpoints on loopback, behind a proxy that demands a token and injects faults."""

import contextlib
import gzip
import itertools
import shlex
import signal
import socket
from urllib.parse import quote

import pytest
import requests
import tomli_w
from aiohttp import web

from tests.hosted import TOKEN, Proxy, Tunnel, engine_process, in_background
from tests.support import by_name, until

pytestmark = pytest.mark.real
SPELLINGS = (TOKEN, quote(TOKEN), quote(TOKEN, safe=""), TOKEN[:12])


@pytest.fixture(scope="module")
def engines(checkout):
    with contextlib.ExitStack() as stack:
        yield {
            name: stack.enter_context(in_background(engine_process(checkout, name)))
            for name in ("chrome", "lightpanda")
        }


@pytest.fixture
def proxy(engines, monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    monkeypatch.setattr("harness.remote.service.FIRST_PAUSE_SECONDS", 0.001)
    with in_background(Proxy(engines["lightpanda"].ws).serving()) as running:
        yield running


@pytest.fixture
def tunnel():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with in_background(Tunnel(port).serving()) as running:
        yield running


def recipe(place, proxy, tunnel=None, **fields):
    fields |= {"fixtures": {"url": tunnel.url, "port": tunnel.to_port}} if tunnel else {}
    headers = {"Authorization": "Bearer ${TOKEN}"}
    place.write("recipes/far.toml", tomli_w.dumps({"endpoint": proxy.url, "headers": headers, **fields}))


def tasks(place, *names):
    """Each loads a page and then evaluates `'<name>'`, by which the proxy knows it. `stall` never ends."""

    def task(name):
        expression = "new Promise(() => {})" if name == "stall" else f"'<{name}>' + document.title"
        steps = [
            {"op": "goto", "url": "{site}/"},
            {"op": "evaluate", "expression": expression, "equals": f"<{name}>{{word1}}"},
        ]
        described = {"name": name, "about": "A task.", "covers": ["Runtime.evaluate"], "tags": ["mine"]}
        return described | {"page": "<title>{word1}</title>", "steps": steps, "deadline_ms": 60_000}

    place.write("tasks/mine.toml", tomli_w.dumps({"kind": "raw_cdp", "task": [*map(task, names)]}))


def outcomes(place, run_id="r"):
    return {
        name: (row["status"], row["failure"] and row["failure"]["class"])
        for name, (row,) in by_name(place.rows(run_id)).items()
    }


def open_pages(engine):
    with requests.Session() as http:
        http.trust_env = False
        return [each["url"] for each in http.get(f"{engine.http}/json/list").json() if each["type"] == "page"]


@pytest.mark.parametrize("engine", ["chrome", "lightpanda"])
def test_verdicts_equal_the_local_ones_and_no_injected_fault_is_the_engines(real, engines, proxy, tunnel, engine):
    selection = "--tag purpose.smoke --subset l1.raw_cdp --subset l1.puppeteer --subset l2.web_platform"
    real.hbench(f"run {selection} --engines {engine} --jobs 2 --run-id here")
    proxy.engine, proxy.delay, proxy.refuse_share, proxy.drop_share = engines[engine].ws, 0.005, 0.2, 0.2
    recipe(real, proxy, tunnel, limits={"concurrency": 3, "retries": 10})
    text = real.hbench(f"remote run far {selection} --run-id r")
    local, remote = ({row["task_id"]: row["status"] for row in real.rows(run_id)} for run_id in ("here", "r"))
    manifest = real.json("runs/r/run_manifest.json")
    assert remote == {task: status for task, status in local.items() if task not in manifest["not_comparable"]}
    record = manifest["engines"]["far"]["remote"]
    assert (
        len(remote) > 15 and record["faults"]["rate_limited"] == proxy.counts["429"] > 0 < record["faults"]["dropped"]
    )
    assert not real.json("runs/r/scores.json")["formal"] and "No formal score" in text
    assert record["shared_browser"] == (engine == "chrome") == (not proxy.counts["Browser.close"])
    until(lambda: not proxy.counts["open"])
    assert open_pages(engines["chrome"]) == ["about:blank"]
    real.hbench("audit r")
    assert "comparisons/here+r.html" in real.hbench("report here r")


@pytest.mark.parametrize("given_as", ["recipe", "url", "header"])
def test_no_output_holds_the_token(real, proxy, monkeypatch, capfd, caplog, given_as):
    """The service echoes the token in its identity, an error, a close reason and a refusal."""
    tasks(real, "fine", "echoed", "closed", "refused")
    proxy.on_reply = lambda text: text.replace("<echoed>", TOKEN).replace('"revision":"', f'"revision":"{TOKEN}')

    def on_command(text):
        proxy.refuse_share = max(proxy.refuse_share, "<refused>" in text)
        return "<refused>" in text or ("<closed>" in text and 1008)

    proxy.on_command, proxy.retry_after = on_command, "0"
    recipe(real, proxy)
    given = {
        "recipe": "far",
        "url": f"--endpoint='{proxy.url.replace('ws:', 'http:')}?token={quote(TOKEN)}'",
        "header": f"--endpoint {proxy.url} --header 'authorization: Bearer {TOKEN}'",
    }[given_as]
    run = f"remote run {given} --tag mine --jobs 1 --run-id r"
    monkeypatch.setattr("sys.argv", ["hbench", *shlex.split(run)])
    lines = [f"remote render {given}", f"remote check {given}", run, "bundle r", "reproduce r", "remote list"]
    texts = [*map(real.hbench, lines), *capfd.readouterr(), caplog.text]
    assert outcomes(real) == {
        "fine": ("pass", None),
        "echoed": ("fail", "wrong_result"),
        "closed": ("infra", "transport"),
        "refused": ("infra", "rate_limited"),
    }
    assert all("***" in row["failure"]["seen"] for row in real.rows("r") if row["failure"])
    files = [path for path in real.root.rglob("*") if path.is_file() and "build_artifacts" not in path.parts]
    assert {".jsonl", ".json", ".md", ".html", ".gz"} <= {path.suffix for path in files}
    texts += [(gzip.open if path.suffix == ".gz" else open)(path, "rb").read().decode() for path in files]
    assert not [spelling for spelling in SPELLINGS for text in texts if spelling in text]


def test_only_a_drop_that_recurs_around_a_passing_control_is_a_crash(real, proxy):
    tasks(real, "fatal", "burst", "outage")
    bursts, state = itertools.count(), {"outage": False}

    def on_command(text):
        state["outage"] |= "<outage>" in text
        return (
            "<outage>" in text
            or "<fatal>" in text
            or ("<burst>" in text and next(bursts) < 7)
            or (state["outage"] and "navigate" in text)
        )

    proxy.on_command = on_command
    recipe(real, proxy)
    real.hbench("remote run far --tag mine --jobs 1 --run-id r")
    assert outcomes(real) == {"fatal": ("crash", "crash"), "burst": ("pass", None), "outage": ("infra", "transport")}
    assert [row["failure"] and row["failure"]["origin"] for row in real.rows("r")] == [None, "engine", "host"]


def test_expired_credentials_are_infra_and_a_resume_flags_the_new_identity(real, proxy):
    tasks(real, "first", *(f"late{number}" for number in range(20)))
    recipe(real, proxy)

    def expire(text):
        if "<first>" in text:
            proxy.on_connect, proxy.arrivals = lambda: web.Response(status=401, text="Expired"), []

    proxy.on_command = expire
    real.hbench("remote run far --tag mine --jobs 1 --run-id r")
    assert list(outcomes(real).values()) == [("pass", None)] + [("infra", "credentials")] * 20
    assert len(proxy.arrivals) < 10 and len(real.json("runs/r/scores.json")["excluded"]) == 20

    def upgrade(text):
        if "<late1>" in text:
            proxy.on_reply = lambda text: text.replace('"product":"', '"product":"New')

    proxy.on_connect, proxy.on_command = lambda: None, upgrade
    assert "identity of far changed mid-run" in real.hbench("remote run far --resume --run-id r")
    assert set(outcomes(real).values()) == {("pass", None)}
    (change,) = real.json("runs/r/run_manifest.json")["engines"]["far"]["remote"]["identity_changes"]
    assert change["identity"]["product"].startswith("New")


def test_a_tunnel_that_breaks_mid_run_is_not_the_engines_failure(real, proxy, tunnel):
    tasks(real, "first", "late")
    proxy.on_command = lambda text: setattr(tunnel, "down", tunnel.down or "<first>" in text)
    recipe(real, proxy, tunnel)
    real.hbench("remote run far --tag mine --jobs 1 --run-id r")
    assert outcomes(real) == {"first": ("pass", None), "late": ("infra", "fixtures_path")}


@pytest.mark.parametrize(
    ("old", "new", "red"),
    [
        (b"GET /", b"GET /x", "fixtures: the browser does not get this run's pages"),
        (b"useState", b"useStatE", "reach the browser with another digest, such as fixtures/"),
        (b"Upgrade: websocket", b"X-Dropped: 1", "WebSocket: lost"),
        (b"Location:", b"X-Dropped:", "redirects: lost"),
        (b"Set-Cookie:", b"X-Dropped:", "cookies: lost"),
    ],
)
def test_the_preflight_names_what_the_path_loses(real, proxy, tunnel, old, new, red):
    tunnel.rewrite = old, new
    recipe(real, proxy, tunnel)
    assert red in real.hbench("remote check far", status=1)


def test_a_failed_preflight_leaves_no_run_but_an_engines_own_lack_is_measured(real, proxy, tunnel):
    recipe(real, proxy, tunnel)
    proxy.on_reply = lambda text: text.replace('"echo:', '"no:')
    assert "WebSocket: carried for a plain client, but the engine gave" in real.hbench("remote check far")
    tunnel.down = True
    assert "The preflight failed" in real.hbench("remote run far", status=2) and not (real.root / "runs").exists()


def test_the_limits_hold_behind_fixtures_serve(real, proxy, tunnel):
    tasks(real, *(f"t{number}" for number in range(6)))
    recipe(real, proxy, tunnel, browser="per_connection", limits={"concurrency": 2})
    proxy.delay, others = 0.03, []
    proxy.on_connect = lambda: others.append(proxy.counts["connections"] - proxy.counts["Browser.close"])
    with real.spawn("harness", "fixtures", "serve", "--port", str(tunnel.to_port)) as server:
        try:
            assert "Serving" in server.stdout.readline()
            real.hbench("remote run far --tag mine --jobs 5 --run-id r")
        finally:
            server.terminate()
    assert set(outcomes(real).values()) == {("pass", None)}
    assert max(others) == 1


@pytest.mark.parametrize(("engine", "found"), [("chrome", "one for all"), ("lightpanda", "one for each")])
def test_one_connection_at_a_time_is_enough_to_tell_a_shared_browser(real, engines, proxy, engine, found):
    proxy.engine = engines[engine].ws
    recipe(real, proxy, limits={"concurrency": 1})
    assert f"browser: {found}" in real.hbench("remote check far")


def test_a_shared_browser_with_pages_of_its_own_is_left_alone(real, engines, proxy):
    proxy.engine = engines["chrome"].ws
    proxy.on_reply = lambda text: text.replace('"url":"about:blank"', '"url":"data:,mine"')
    recipe(real, proxy, browser="shared")
    assert "it has pages open" in real.hbench("remote check far", status=1)
    assert not proxy.counts["Target.closeTarget"] + proxy.counts["Browser.close"]


@pytest.mark.parametrize(("engine", "stop"), [("lightpanda", signal.SIGINT), ("chrome", signal.SIGTERM)])
def test_an_interrupt_closes_every_remote_browser(real, engines, proxy, engine, stop):
    tasks(real, "stall")
    stalled = []
    proxy.engine, proxy.on_command = (
        engines[engine].ws,
        lambda text: "Promise(() => {})" in text and stalled.append(text),
    )
    recipe(real, proxy)
    arguments = ["remote", "run", "far", "--tag", "mine", "--run-id", "r"]
    with real.spawn("harness", *arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        until(lambda: stalled or run.poll() is not None)
        run.send_signal(stop)
        text = run.stdout.read()
    assert run.returncode == 130 and "far.toml --resume --run-id r" in text and "Traceback" not in text, text
    until(lambda: not proxy.counts["open"])
    assert proxy.counts["Browser.close"] == (proxy.counts["connections"] if engine == "lightpanda" else 0)
    assert open_pages(engines["chrome"]) == ["about:blank"] and not real.leftovers()
    assert not real.json("runs/r/run_manifest.json")["complete"]
