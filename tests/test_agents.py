"""The agent lane's decisions, which need neither Harbor nor an engine."""

import asyncio
import json
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
import tomli_w
from aiohttp.test_utils import RawTestServer, TestClient
from hypothesis import given
from hypothesis import strategies as st

from harness.agents import keys, summary
from harness.agents.apps.tasks import APPS, faults, instantiate, task_ids
from harness.agents.catalogue import load_catalogue
from harness.agents.clawbench import wanted
from harness.agents.guard import refusal, used_on
from harness.agents.layout import IMAGE
from harness.agents.planning import Request, plan
from harness.agents.record import AgentRun, Step, TrialRow
from harness.agents.report import render
from harness.agents.statistics import mcnemar, paired_difference, wilson
from harness.agents.verdicts import AGENT_INSTALL, TRANSIENT_API, Ending, Verdict, verdict
from harness.workspace import Workspace
from tests.agent_services import KEYS
from tests.support import ROOT

NOWHERE = Workspace(Path("/nonexistent"))
TOOLSETS = load_catalogue(NOWHERE).toolset


def visit(app, *requests):
    async def send_all():
        async with TestClient(RawTestServer(app.handle)) as client:
            answers = [await client.request(method, path, data=data) for method, path, data in requests]
            return [(answer.status, await answer.text()) for answer in answers]

    return asyncio.run(send_all())


@given(st.text(max_size=8).filter(str.isprintable), st.sampled_from(task_ids()))
def test_under_any_seed_a_task_is_filled_in_and_doing_nothing_fails_it(seed, task_id):
    app, task = instantiate(task_id, seed)
    assert task == instantiate(task_id, seed)[1]
    assert "{" not in task.goal + str(task.solution) + "".join(faults(task.expect, app.changes())) != ""
    assert faults(task.expect, app.changes())


def test_every_task_depends_on_the_seed():
    assert len(task_ids()) >= 30 and {task.partition(".")[0] for task in task_ids()[:4]} == APPS.keys()
    for task in task_ids():
        assert len({str(instantiate(task, seed)[1].expect) for seed in "abcdef"}) > 1, task


def test_a_task_fails_if_it_is_done_twice_or_anything_else_changes():
    def after(*extra):
        app, task = instantiate("mail.forward_invoice", "seed")
        right = ("POST", "/forward", task.expect["forwarded1"])
        others = {"again": right, "star": ("POST", "/star", {"subject": app.facts["lunch"]})}
        visit(app, right, *(others[name] for name in extra))
        return faults(task.expect, app.changes())

    assert after() == []
    assert "forwarded2" in after("again")[0] and "starred" in after("star")[0]


@given(st.sampled_from(sorted(APPS)), st.data())
def test_no_request_breaks_an_app_so_an_agent_cannot_get_its_trial_excused(name, data):
    app = APPS[name]("seed")
    pages = (ROOT / f"harness/agents/apps/pages/{name}.html").read_text().split("{% macro ")[1:]
    paths = [page.partition("(")[0] for page in pages] + [each[5:] for each in dir(app) if each.startswith("post_")]
    fields = "name hotel subject product colour quantity line order page form date restaurant time folder start"
    values = st.text(max_size=3).filter(str.isprintable) | st.sampled_from([*app.facts.values(), "-1", "1e999", "inf"])
    form = data.draw(st.dictionaries(st.sampled_from(fields.split()), values))
    paths += ["__class__", "form", "app"]
    requests = [("GET", f"/{path}?{urlencode(form)}", None) for path in paths]
    answers = visit(app, *requests, *(("POST", f"/{path}", form) for path in paths))
    assert app.fault is None and {status for status, _ in answers} <= {200, 404, 422}


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (Ending({"reward": 0}), Verdict("fail")),
        (Ending({"reward": 1}, "ApiRateLimitError"), Verdict("pass")),
        (Ending({"reward": 1, "engine_exited": 1}), Verdict("crash")),
        (Ending({"reward": 0}, "ApiOverloadedError"), Verdict("infra", TRANSIENT_API)),
        (Ending({"reward": 0}, "ApiRateLimitError", out_of_steps=True), Verdict("fail")),
        (Ending({"reward": 0}, "ApiUsageLimitError"), Verdict("infra")),
        (Ending({"reward": 0}, "AgentTimeoutError"), Verdict("timeout")),
        (Ending({"reward": 0}, "AgentSafetyRefusalError"), Verdict("fail")),
        (Ending({}, "AgentSetupTimeoutError", phase="install"), Verdict("infra", AGENT_INSTALL)),
        (Ending({}, "NetworkConnectionError", phase="environment"), Verdict("infra")),
        (Ending({}, "BrowserUnavailableError", phase="environment"), Verdict("infra", TRANSIENT_API)),
        (Ending({}, "VerifierTimeoutError", "verifier"), Verdict("judge_error")),
        (Ending({"reward": 0, "intercepted": 1}), Verdict("judge_error")),
    ],
)
def test_what_an_ending_means(ending, expected):
    assert verdict(ending) == expected


def test_intervals_agree_with_the_published_examples():
    assert wilson(81, 263)[1:] == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20)[1:] == pytest.approx((0, 0.1611), abs=1e-4)
    pairs = [(True, True)] * 36 + [(False, True)] * 12 + [(True, False)] * 2
    assert paired_difference(pairs) == pytest.approx((0.2, 0.0569, 0.3404), abs=1e-4)
    assert (mcnemar(0, 5), mcnemar(0, 0)) == (2 / 32, 1)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_a_difference_lies_in_its_interval_and_turns_with_the_arms(pairs):
    value, low, high = paired_difference(pairs)
    assert -1 - 1e-9 <= low <= value <= high <= 1 + 1e-9 and low < high
    assert paired_difference([pair[::-1] for pair in pairs]) == pytest.approx((-value, -high, -low))


@pytest.mark.parametrize("toolset", ["playwright-mcp", "chrome-devtools-mcp"])
def test_the_guard_passes_on_only_the_site_and_the_listed_arguments(toolset):
    own, site = TOOLSETS[toolset], "http://127.1.2.3:2000"
    tool = own.script.calls["open"].tool
    assert [refusal(own, site, tool, {"url": url}) for url in (site, f"{site}/cart?a=b")] == [None, None]
    for url in ("file:///tmp/a", f"view-source:{site}/", "javascript:1", f"{site}0/", f"{site}@a.example/", [site]):
        assert refusal(own, site, tool, {"url": url})
    assert refusal(own, None, tool, {"url": "file:///tmp/a"}) and not refusal(own, None, tool, {"url": site})
    assert refusal(own, site, tool, {"initScript": "1"}) and refusal(own, site, "evaluate_script", {})


def test_a_toolset_counts_as_used_only_on_the_trials_browser():
    def used(*calls):
        return used_on(TOOLSETS["kernel-mcp-local"], "ours", [(tool, {"session_id": on}) for tool, on in calls])

    assert used(("mcp__kernel__computer_action", "ours")) and used(("execute_playwright_code", "ours"), ("Bash", "x"))
    assert not used() and not used(("Bash", "ours"))
    assert not used(("computer_action", "ours"), ("computer_action", "another"))


def test_no_hidden_file_is_taken_from_the_clawbench_wheel():
    assert wanted("clawbench/eval/harbor_adapter.py")
    assert not wanted("clawbench/_bundled/.env") and not wanted("clawbench/runtime/.env")


@pytest.mark.parametrize(("cap", "stopped"), [(2, True), (3, False)])
def test_codex_is_told_to_stop_at_the_cap_on_steps(tmp_path, cap, stopped):
    items = [{"id": "item_1", "type": kind} for kind in ("reasoning", "mcp_tool_call", "command_execution")]
    events = [{"type": f"item.{when}", "item": item} for item in items for when in ("started", "completed")]
    (tmp_path / "events").write_text("".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events))
    script = ["bash", IMAGE / "trial/cap-steps.sh", tmp_path / "events", str(cap), tmp_path / "stop"]
    subprocess.run(["timeout", "30" if stopped else "0.5", *script])
    assert (tmp_path / "stop").exists() == stopped


def test_keys_are_hidden_at_any_depth(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", " made.up+key\n")
    assert keys.scrub({"a": ["x made.up+key", 1], "b": "ws://h/?jwt=a.b&c"}) == {
        "a": ["x [hidden]", 1],
        "b": "ws://h/?jwt=[hidden]&c",
    }


def made_up_run(statuses):
    record = plan(NOWHERE, Request("local-baselines", arms=list(statuses)))
    record.tasks = dict.fromkeys("abcd", "<script>goal</script>")
    step = Step(tool="<b>tool</b>", arguments="</details><img src=x>", result="\x1b[2J<script>")
    rows = [
        TrialRow(run_id="r", arm=arm, task_id=task, status=status, reward=0, agent_seconds=seconds, steps=[step])
        for seconds, (arm, own) in enumerate(statuses.items(), 1)
        for task, status in zip("abcd", own.split(), strict=False)
    ]
    return AgentRun(record, rows)


def test_errors_leave_the_rates_and_the_pairs():
    run = made_up_run({"oracle": "pass pass infra timeout", "oracle@lightpanda": "pass crash judge_error"})
    assert [line[1:2] + line[3:] for line in summary.pass_rates(run)[1:]] == [
        ["66.6% (2/3)", "1", "1", "0", "0"],
        ["50.0% (1/2)", "1", "0", "1", "1"],
    ]
    pair = dict(zip(*summary.differences(run), strict=True))
    assert (pair["tasks"], pair["points"], pair["lost"], pair["agent time"]) == ("2", "-50.0", "1", "×2.00")


def test_text_from_agents_and_pages_stays_text_in_a_report():
    run = made_up_run({"oracle": "pass"})
    page = render(run, ".html")
    assert "&lt;img src=x&gt;" in page and "<script" not in page and "\x1b" not in page
    assert "`</details><img src=x>`" in render(run, ".md")


@pytest.mark.parametrize(
    ("declared", "arguments", "message"),
    [
        ("", "local-baseline", "Did you mean local-baselines"),
        ("", "local-baselines --arms oracle@chrom", "Did you mean chrome"),
        ("", "local-baselines --arms oracle@moli", "hbench engines add moli"),
        ("", "local-baselines --arms oracle@kernel", "cannot reach apps on this machine"),
        ("", "local-baselines --task 'shop.no*'", "unknown task"),
        ("", "local-baselines --run-id ../r", "not a plain name"),
        ("", "local-baselines --ref main", "no arm's toolset is built from source"),
        ("", "local-engines", "OPENAI_API_KEY is not set. It is needed by builtin@chrome, builtin@lightpanda"),
        ("", "kernel-mcp-clawbench", "KERNEL_API_KEY is not set"),
        ("", "kernel-mcp-clawbench --ref '--x; y'", "is not a branch"),
        ("", "kernel-mcp-clawbench --arms codex-kernel-mcp@chrome", "ARM@kernel"),
        ('[arm.a]\nagent = "builtin"', "local-baselines", "agents/a.toml: arm.a: model is required"),
        ('[arm.a]\nagent = "builtin"\nmodel = "gpt"', "local-baselines", "arm.a.model: write it as PROVIDER/NAME"),
        ('[arm.a]\nagent = "null"\ntoolset = "x"', "local-baselines", "agents/a.toml: arm.a: unknown toolset 'x'"),
        (
            '[arm.a]\nagent = "null"\nbrowser = "kernel"\nbrowser_settings.timeout_seconds = 99999',
            "kernel-mcp-clawbench --arms a",
            "timeout_seconds is set by the harness",
        ),
    ],
)
def test_bad_input_is_refused_before_anything_is_created(place, monkeypatch, declared, arguments, message):
    for name in KEYS:
        monkeypatch.delenv(name, raising=False)
    place.write("agents/a.toml", "\ufeff" + declared.replace("\n", "\r\n"))
    assert message in place.hbench(f"agents run {arguments}", status=2)
    assert not (place.root / "runs").exists() and not (place.root / "build_artifacts/agents").exists()


def test_a_ref_is_resolved_to_one_commit(place, monkeypatch):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@t.example", *arguments]
        return subprocess.run(command, cwd=place.root, check=True, capture_output=True, text=True).stdout.strip()

    git("init", "-b", "next")
    git("commit", "--allow-empty", "-m", "one")
    git("tag", "-a", "v1", "-m", "v1")
    git("commit", "--allow-empty", "-m", "two")
    toolset = TOOLSETS["kernel-mcp-local"].model_dump(exclude_none=True)
    toolset["build"]["repository"] = str(place.root)
    place.write("agents/a.toml", tomli_w.dumps({"toolset": {"kernel-mcp-local": toolset}}))
    for name in [*KEYS, "PURELY_MAIL_DOMAIN", "CLAWBENCH_JUDGE_BASE_URL"]:
        monkeypatch.setenv(name, "made-up")
    for ref, commit in (("next", "HEAD"), ("v1", "HEAD~")):
        record = plan(Workspace(place.root), Request("kernel-mcp-clawbench", ref=ref))
        assert {own.toolset_version for own in record.arms.values()} == {git("rev-parse", commit)}
    assert "has no ref gone" in place.hbench("agents run kernel-mcp-clawbench --ref gone", status=2)


def test_the_manuals_example_is_valid(place):
    place.write("agents/a.toml", (ROOT / "docs/measuring-agents.md").read_text().split("```toml")[1].split("```")[0])
    assert "mine" in json.loads(place.hbench("agents list --json"))["benchmark"]
