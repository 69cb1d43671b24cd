"""ClawBench on Kernel, and publishing: real Harbor and real SDKs, against services on loopback."""

import json
import signal
import tomllib

import psutil
import pytest

from tests.agent_services import BROWSER_TOKEN, KEYS, Services
from tests.support import until

pytestmark = pytest.mark.real

COMMIT = "1" * 40
QUICK = """
[benchmark.quick]
suite = "clawbench"
arms = ["codex-kernel-mcp"]
limits = { retries = 1, retry_wait_seconds = 0, jobs = 4 }

[arm.guided]
agent = "builtin"
model = "openai/gpt-5.4-mini"
browser = "kernel"
configurator = "site-config"

[arm.idle]
agent = "null"
browser = "kernel"
configurator = "site-config"
"""
RECIPE = {"type": "residential", "config": {"country": "US"}}
BROWSER = {"stealth": True, "gpu": False, "headless": False, "viewport": {"width": 1280, "height": 800}}


@pytest.fixture
def services(real, monkeypatch):
    real.write("agents/quick.toml", QUICK)
    with Services() as mocks:
        for name, value in mocks.environment.items():
            monkeypatch.setenv(name, value)
        yield mocks


def number(task):
    return "-".join(task.split("-")[:2])


def by_number(rows):
    return {number(row["task_id"]): row for row in rows}


def assert_no_key_in(place, *texts):
    files = [path for folder in ("runs", "reports") for path in (place.root / folder).rglob("*") if path.is_file()]
    for where, content in [*((path, path.read_bytes()) for path in files), *(("output", t.encode()) for t in texts)]:
        assert not [key for key in [*KEYS.values(), BROWSER_TOKEN] if key.encode() in content], where


def test_harbor_accepts_all_of_clawbench_for_the_three_kernel_arms(real, monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name, raising=False)
    assert "387 trials: 129 tasks × 3 arms" in real.hbench("agents run kernel-mcp-clawbench --dry-run --run-id r")
    arms = sorted((real.root / "runs/r/arms").iterdir())
    assert [len(list(arm.glob("tasks/*/task.toml"))) for arm in arms] == [129] * 3
    for task in arms[0].glob("tasks/*"):
        config = tomllib.loads((task / "task.toml").read_text())
        assert [server["name"] for server in config["environment"]["mcp_servers"]] == ["kernel"]
        assert not [name for name in config["environment"]["env"] if "CDP" in name or "JUDGE" in name]
        assert "9223" not in (task / "steps/run/instruction.md").read_text()
    assert not [*real.root.glob("runs/**/.env"), *real.root.glob("build_artifacts/suites/**/.env")]
    assert not list(real.root.glob("build_artifacts/suites/**/*.whl"))


def test_harbor_refuses_an_unknown_option_before_a_browser_is_made(real, services):
    real.write("agents/mine.toml", '[arm.mine]\nagent = "codex"\nmodel = "openai/x"\noptions = { efort = "low" }')
    assert "Unknown option 'efort'" in real.hbench("agents run quick --arms mine@kernel --limit 1", status=2)
    assert not services.browsers and not list(real.root.glob("runs/*"))


def test_only_transient_and_install_errors_are_retried_and_nothing_is_left(real, services):
    services.fates = {
        "v2-047": ["rate limit", "right"],
        "v2-086": ["install fails", "right"],
        "v2-089": ["build fails"],
        "v2-091": ["wrong"],
        "v2-1010": ["wrong, then rate limit"],
        "v2-1033": ["no judge"],
        "v2-1035": ["bad key"],
        "v2-1045": ["rate limit"] * 3,
        "v2-1088": ["other browser"],
    }
    tasks = " ".join(f"--task '{task}-*'" for task in services.fates)
    output = real.hbench(f"agents run quick {tasks} --ref {COMMIT} --run-id r")
    rows = by_number(real.rows("r"))
    assert {task: (row["status"], row["reward"], services.tries[task]) for task, row in rows.items()} == {
        "v2-047": ("pass", 1, 2),
        "v2-086": ("pass", 1, 2),
        "v2-089": ("infra", None, 1),
        "v2-091": ("fail", 0, 1),
        "v2-1010": ("fail", 0, 1),
        "v2-1033": ("judge_error", None, 1),
        "v2-1035": ("infra", None, 1),
        "v2-1045": ("infra", None, 2),
        "v2-1088": ("pass", 1, 1),
    }
    assert "60.0% (3/5)" in output and "1 of its passes did not use its toolset" in output
    assert [rows[task]["metrics"]["kernel_mcp_valid"] for task in ("v2-047", "v2-1088")] == [1, 0]
    assert "ApiRateLimitError" in rows["v2-047"]["retries"][0]["reason"]
    assert len(list(real.root.glob("runs/r/arms/*/retried/*/result.json"))) == 3
    assert services.alive == []
    for name, browser in services.browsers.items():
        assert browser["request"]["timeout_seconds"] <= 300 and browser["request"]["stealth"] and browser["kept awake"]
        told = [f"Its id is {name}." in command for command in browser["commands"] if "codex exec" in command]
        assert told == ([] if browser["fate"] in ("build fails", "install fails") else [True])
    assert_no_key_in(real, output)

    real.hbench("agents publish r")
    assert {number(row["input"]["task_id"]): row["scores"].get("reward") for row in services.logged} == {
        task: row["reward"] for task, row in rows.items()
    }
    assert not [key for key in KEYS.values() if key in json.dumps(services.logged)]
    services.uploads_fail = True
    assert_no_key_in(real, failure := real.hbench("agents publish r", status=1))
    assert "403" in failure


def test_site_config_makes_a_proxy_once_and_reuses_it_by_name(real, services):
    sites = {"TaskRabbit": "a.example", "Greenhouse": "b.example", "Simplify": "c.example"}

    def model(asked):
        host = next(host for word, host in sites.items() if word in json.dumps(asked["input"]))
        return ("final_result", {"host": host}) if asked["tools"][0]["name"] == "final_result" else "Done."

    services.model = model
    advice = {"type": "recommendation", "browser": BROWSER, "proxy": {"mode": "managed", "create": RECIPE}}
    services.registry = {
        "https://a.example": {"recommendation": advice, "guidance": "Close the banner first."},
        "https://b.example": {"recommendation": advice},
        "https://c.example": {"recommendation": {"type": "no_recommendation", "code": "inconclusive"}},
    }
    real.hbench("agents run quick --arms guided --limit 3 --run-id r")
    browsers = {browser["task"]: browser for browser in services.browsers.values()}
    asked = {task: (own["request"].get("proxy"), own["request"]["stealth"]) for task, own in browsers.items()}
    assert asked == {"v2-047": ({"id": "proxy0"}, True), "v2-086": ({"id": "proxy0"}, True), "v2-089": (None, True)}
    [guided] = [text for text in map(json.dumps, services.asked) if "Site guidance" in text]
    assert "TaskRabbit" in guided and "Close the banner first." in guided
    settings = real.json("runs/r/agent_run.json")["arms"]["guided"]["settings"]
    assert [own["site"] for own in settings.values()] == list(services.registry)

    # A second run finds the proxy. Its first browser is made, but the answer is lost.
    services.refused_creates = ["answer lost"]
    real.hbench("agents run quick --arms idle --limit 1 --run-id again")
    assert [proxy["type"] for proxy in services.proxies] == ["residential"]
    assert [own["request"]["proxy"] for own in list(services.browsers.values())[3:]] == [{"id": "proxy0"}] * 2
    assert services.alive == [] and real.rows("again")[0]["status"] == "pass"


@pytest.mark.parametrize(
    ("ending", "arm", "fate"),
    [(signal.SIGINT, "null@kernel", "build hangs"), (signal.SIGKILL, "codex-kernel-mcp", "hangs")],
)
def test_a_run_that_is_cut_off_leaves_no_browser_and_gets_a_report(real, services, ending, arm, fate):
    services.fates = {"v2-086": [fate]}
    services.browsers["not ours"] = {"request": {"tags": {"hbench_run": "another"}}}
    ref = ["--ref", COMMIT] * arm.startswith("codex")
    run = real.spawn("harness", *f"agents run quick --arms {arm} --limit 3 --jobs 1 --run-id r".split(), *ref)
    until(lambda: run.poll() is not None or services.browsers.get("browser2", {}).get("working"), 300)
    assert services.alive == ["not ours", "browser2"], run.poll() is not None and run.stdout.read()
    run.send_signal(ending)
    output = run.communicate()[0]
    assert run.returncode == (130 if ending == signal.SIGINT else -ending), output
    until(lambda: not real.leftovers() and not janitors(real))
    assert services.alive == ["not ours"]
    if ending == signal.SIGKILL:
        real.hbench("agents report r")
    report = (real.root / "reports/r.md").read_text()
    assert "1 of 3 trials have ended" in report and "100.0% (1/1)" in report
    assert_no_key_in(real, output)


def janitors(place):
    commands = [each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"])]
    return [command for command in commands if str(place.root / "runs/r") in command]
