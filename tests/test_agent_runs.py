"""The local suite through real Harbor, real MCP servers and real engines."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from harness.agents.apps.tasks import instantiate
from harness.agents.lane import Lane
from harness.build import toolchains
from harness.workspace import Workspace
from tests.agent_services import KEYS, Services
from tests.support import ROOT, until

pytestmark = pytest.mark.real

MINE = """
[benchmark.mine]
suite = "local"
arms = ["builtin@lightpanda"]
limits = { steps = 6, retries = 1, retry_wait_seconds = 0, jobs = 1 }
"""


@pytest.fixture
def services(real, monkeypatch):
    real.write("agents/mine.toml", MINE)
    with Services() as mocks:
        for name, value in mocks.environment.items():
            monkeypatch.setenv(name, value)
        yield mocks


def answers(asked):
    return [item["output"] for item in asked["input"] if item.get("type") == "function_call_output"]


def site_of(asked):
    return re.search(r"http://[\d.:]+/", json.dumps(asked["input"]))[0]


def test_on_chrome_the_oracle_passes_all_and_null_none(real):
    there_before = [Path(name).exists() for name in ("/logs", "/tests", "/solution")]
    output = real.hbench("agents run local-baselines --arms oracle,oracle-devtools,null --limit 2 --run-id r")
    found = sorted(
        (row["arm"], row["status"], row["reward"], row["metrics"]["toolset_valid"]) for row in real.rows("r")
    )
    assert found == sorted([("null", "fail", 0, 0), ("oracle", "pass", 1, 1), ("oracle-devtools", "pass", 1, 1)] * 2)
    assert "100.0% (2/2)" in output and "browser_click" in (real.root / "reports/r.html").read_text()
    record = real.json("runs/r/agent_run.json")
    assert record["complete"] and [arm["exit_status"] for arm in record["arms"].values()] == [0] * 3
    harbors_own = real.json(f"runs/r/{record['arms']['oracle']['job_directory']}/result.json")
    assert harbors_own["n_total_trials"] == 2
    assert there_before == [Path(name).exists() for name in ("/logs", "/tests", "/solution")]
    assert str(real.root) not in json.dumps([record, real.rows("r")], ensure_ascii=False)


def test_the_built_in_agent_does_a_task_and_is_held_to_its_tools_and_steps(real, services):
    private = real.write("private.txt", "for no agent")
    goals = {instantiate(task, "default")[1].goal: task for task in ("shop.remove_from_cart", "mail.reply")}
    limited = [429]

    def model(asked):
        seen, site = answers(asked), site_of(asked)
        task = next(
            (task for goal, task in goals.items() if json.dumps(goal)[1:-1] in json.dumps(asked["input"])), None
        )
        if task == "mail.reply":  # asks for what it may not have, and then never stops
            tries = [
                ("browser_navigate", {"url": private.as_uri()}),
                ("browser_navigate", {"url": f"{services.url}/proxies"}),
                ("browser_snapshot", {"filename": str(real.root / "written.txt")}),
            ]
            return [*tries, *[("browser_navigate", {"url": site})] * 9][len(seen)]
        if not task:
            return "I have done it."
        if limited:
            return limited.pop()
        if len(seen) == 2:
            item = re.search("Take the (.*) out of my cart", json.dumps(asked["input"]))[1]
            return "browser_click", {"target": re.search(rf'button "Remove {item}.*?ref=(\w+)', seen[1])[1]}
        return [("browser_navigate", {"url": f"{site}cart"}), ("browser_snapshot", {}), None, "Done."][len(seen)]

    services.model = model
    real.hbench("agents run mine --task shop.remove_from_cart --task mail.reply --task forms.survey --run-id r")
    rows = {row["task_id"]: row for row in real.rows("r")}
    done, wanderer, boaster = rows["shop.remove_from_cart"], rows["mail.reply"], rows["forms.survey"]
    assert (done["status"], done["input_tokens"], done["output_tokens"], len(done["retries"])) == ("pass", 4000, 40, 1)
    assert done["cost_usd"] > 0 and KEYS["OPENAI_API_KEY"] not in json.dumps(rows)
    assert (boaster["status"], boaster["retries"]) == ("fail", [])
    assert (wanderer["status"], len(wanderer["steps"])) == ("fail", 6) and "used all 6 steps" in wanderer["reason"]
    assert [step["result"].split(" http")[0] for step in wanderer["steps"][:3]] == [
        *["The url must start with"] * 2,
        "browser_snapshot does not take filename.",
    ]
    assert "for no agent" not in json.dumps(services.asked) and not (real.root / "written.txt").exists()
    offered = json.dumps(services.asked[0]["tools"])
    assert "browser_click" in offered and not re.search('run_code|evaluate|file_upload|"filename"', offered)


def test_a_killed_engine_is_a_crash_and_a_killed_harness_leaves_nothing(real, services):
    def model(asked):
        if len(services.asked) == 1:
            [engine] = [each for each in psutil.Process(run.pid).children(True) if each.name() == "lightpanda"]
            engine.kill()
            until(lambda: not engine.is_running())
        else:
            run.send_signal(signal.SIGKILL)
        return "Done."

    services.model = model
    run = real.spawn("harness", "agents", "run", "mine", "--limit", "2", "--run-id", "r")
    output = run.communicate()[0]
    assert [(row["status"], row["reward"]) for row in real.rows("r")] == [("crash", 0)], output
    until(lambda: not real.leftovers())


CLIENT = """
import asyncio, sys
from pathlib import Path
from harness.agents.runtime.relay import serve
from harness.agents.runtime.stage import Stage
from mcp import Client, StdioServerParameters

PIPE = "const s = require('net').connect(process.argv[1]); process.stdin.pipe(s).pipe(process.stdout)"

async def main(arm, node):
    stage = Stage(f"{arm}/setting.json", next(Path(arm, "tasks").iterdir()))
    await stage.start()
    await stage.tools.open()
    socket = stage.process.child.directory / "tools.sock"
    server = StdioServerParameters(command=node, args=["-e", PIPE, str(socket)])
    async with serve(stage.tools, socket), Client(server) as client:
        print(*(tool.name for tool in (await client.list_tools()).tools))
        for url in (stage.site, "about:blank"):
            print((await client.call_tool("browser_navigate", {"url": url})).is_error, stage.app.requests)
    await stage.stop()

asyncio.run(main(*sys.argv[1:]))
"""


def test_an_agent_in_a_container_gets_the_guarded_tools_through_a_socket(real, checkout):
    real.write("agents/mine.toml", '[arm.codex]\nagent = "codex"\nmodel = "openai/gpt-5.5"')
    real.hbench("agents run local-baselines --arms codex@lightpanda --limit 1 --dry-run --run-id r")
    arm, node = real.root / "runs/r/arms/codex@lightpanda", toolchains.obtain(checkout, "node").program
    assert json.loads((arm / "job.json").read_text())["environment"]["import_path"].endswith(":DockerStage")
    command = [Lane(checkout).python, "-c", CLIENT, arm, node]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | Lane(checkout).environment([]), capture_output=True)
    offered, *calls = done.stdout.decode().splitlines() or [""]
    assert calls == ["False 1", "True 1"], done.stderr.decode()
    assert "browser_click" in offered and "browser_run_code_unsafe" not in offered


def test_the_workflows_pass_actionlint(checkout: Workspace, tmp_path):
    prefix = toolchains.prefix_of(checkout, "actionlint")
    if not (prefix / "complete").exists():
        toolchains.install_packages(prefix, ("actionlint", "shellcheck"), "actionlint")
    scripts = sorted(ROOT.glob("harness/agents/image/trial/*.sh"))
    documented = (ROOT / "docs/gating-an-engine.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    workflows = [ROOT / ".github/workflows/kernel-mcp-clawbench.yml", tmp_path / "gate.yml"]
    workflows[1].write_text(documented)
    shellcheck = prefix / "bin/shellcheck"
    for command in ([prefix / "bin/actionlint", "-shellcheck", shellcheck, *workflows], [shellcheck, *scripts]):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
