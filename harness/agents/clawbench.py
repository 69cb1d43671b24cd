"""ClawBench as Harbor tasks: its own generator and grading, on the browser that Harbor makes."""

import json
import re
import shlex
import shutil
import tempfile
import zipfile
from pathlib import Path

from filelock import FileLock

from harness.agents.lane import PINS, Lane
from harness.agents.layout import BROWSER_ID, IMAGE, OVERRIDES
from harness.agents.record import ArmRecord, Record
from harness.agents.task_files import append, configuration, split
from harness.build.ecosystems import Node
from harness.corpus.values import fill
from harness.notices import notice

IDLE_SECONDS = 120
"""Kernel deletes a browser after so long without a connection."""
_SPARE_SECONDS = 1200
"""For installing the agent, setting up and grading."""
_CASES = "clawbench/_bundled/test-cases/v2/"
_CODE = ("clawbench/__init__.py", "clawbench/eval/", "clawbench/runner/", "clawbench/runtime/", "clawbench/utils/")
_BRIDGE = "ws://127.0.0.1:7878/devtools/browser/clawbench-remote"
_WIRING = ("CLAWBENCH_CDP_URL", "BROWSER_CDP_URL", "CDP_URL", "CHROME_CDP_URL", "PLAYWRIGHT_CDP_URL")
_WRAP = "/app/src/harbor/wrap-harbor-agent.sh\n"
_STEP = Path("steps/run")


def wanted(member: str) -> bool:
    """The wheel also holds a `.env`, which is someone else's. No hidden file is ever read from it."""
    return member.startswith((_CASES, *_CODE)) and not any(part.startswith(".") for part in member.split("/"))


class ClawBench:
    def __init__(self, record: Record, lane: Lane) -> None:
        self._record, self._lane = record, lane
        self._source = lane.workspace.artifacts / "suites" / f"clawbench-{str(record.suite.sha256)[:16]}"

    def goals(self) -> dict[str, str]:
        self._source.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._source.with_suffix(".lock")):
            if not self._source.exists():
                self._fetch()
        cases = sorted((self._source / _CASES).glob("*/task.json"))
        return {case.parent.name.lower(): json.loads(case.read_bytes())["instruction"] for case in cases}

    def _fetch(self) -> None:
        """The wheel is downloaded and never installed, since an installer would unpack all of it."""
        suite = self._record.suite
        notice(f"Fetching ClawBench {suite.version} into {self._lane.workspace.show(self._source)}/")
        with tempfile.TemporaryDirectory(dir=self._source.parent) as name:
            pin, files = Path(name, "pin.txt"), Path(name, "files")
            pin.write_text(f"clawbench-eval=={suite.version} --hash=sha256:{suite.sha256}")
            options = ["--no-deps", "--no-cache-dir", "--only-binary", ":all:", "--disable-pip-version-check"]
            self._lane.tools.run(self._lane.python, "-m", "pip", "download", *options, "--dest", name, "-r", pin)
            with zipfile.ZipFile(next(Path(name).glob("*.whl"))) as wheel:
                wheel.extractall(files, [member for member in wheel.namelist() if wanted(member)])
            files.rename(self._source)

    def generate(self, folder: Path) -> None:
        command = [str(self._lane.python), "-m", "clawbench.eval.harbor_adapter", "--output-dir", str(folder)]
        self._lane.run(
            "ClawBench could not generate its tasks.",
            [*command, "--task-ids", ",".join(self._record.tasks)],
            {"PYTHONPATH": str(self._source), "CLAWBENCH_WORKSPACE": str(self._source)},
        )
        for task in self._record.tasks:
            self._rewire(folder / task)

    def _rewire(self, task: Path) -> None:
        """Take out ClawBench's browser and tool wiring. Its interceptor attaches to Harbor's browser."""
        instruction, setup = task / _STEP / "instruction.md", task / _STEP / "workdir/setup.sh"
        instruction.write_text(split(instruction, "\n---\nHarbor browser runtime:")[0], "utf-8")
        before, after = split(setup, _WRAP)
        setup.write_text(f"{before}. /opt/hbench/attach.sh\n{_WRAP}{after}", "utf-8")
        shutil.copytree(IMAGE / "trial", task / "environment/hbench")
        unset = " ".join(f'{name}=""' for name in _WIRING)
        append(task / "environment/Dockerfile", f"\nENV {unset}\n{(IMAGE / 'trial.Dockerfile').read_text()}")
        limits = self._record.limits
        with configuration(task) as document:
            given = document["environment"]["env"]
            # The agent has no use for the judge's key.
            judge = {name: given.pop(name) for name in list(given) if name.startswith("CLAWBENCH_JUDGE_")}
            document["verifier"] = {"env": judge}
            document["environment"]["env"] = {
                name: value for name, value in given.items() if not re.search("CDP_URL|NOVNC", name)
            } | {"HBENCH_MAX_STEPS": str(limits.steps), "HBENCH_LIFETIME": str(limits.seconds + _SPARE_SECONDS)}

    def prepare(self, task: Path, own: ArmRecord) -> None:
        instruction, settings = task / _STEP / "instruction.md", own.settings[task.name]
        note = f"Use the tools of the {own.toolset.server} MCP server. The browser is already running: start no other."
        if build := own.toolset.build:
            note += f" Its id is {BROWSER_ID}. Pass that as `{build.browser_argument}`."
        append(instruction, f"\n---\n{note}\n")
        if settings.guidance:
            append(instruction, f"\n## Site guidance\n\n{settings.guidance}\n")
        ours = {"timeout_seconds": IDLE_SECONDS, "tags": self._record.browser_tags}
        (task / OVERRIDES).write_text(json.dumps(settings.browser_create_overrides | ours))
        if own.arm.has_shell:
            with configuration(task) as document:
                document["environment"] |= _built_server(task, own) if build else _packaged_server(task, own)


def _packaged_server(task: Path, own: ArmRecord) -> dict[str, object]:
    toolset = own.toolset
    for name in Node.install_inputs:
        shutil.copy(PINS / name, task / "environment/hbench")
    append(task / "environment/Dockerfile", (IMAGE / "node.Dockerfile").read_text())
    append(task / "environment/Dockerfile", (IMAGE / "packaged.Dockerfile").read_text())
    args = [
        *(f"{name}={value}" for name, value in toolset.env.items()),
        *("/opt/node/bin/node", f"/opt/hbench/node_modules/.bin/{toolset.program}"),
        *fill(toolset.args, {"cdp": _BRIDGE}),
    ]
    return {"mcp_servers": [{"name": toolset.server, "transport": "stdio", "command": "env", "args": args}]}


def _built_server(task: Path, own: ArmRecord) -> dict[str, object]:
    toolset, build = own.toolset, own.toolset.build
    assert build
    values = toolset.env | {"SERVER_REPOSITORY": build.repository, "SERVER_REF": own.toolset_version or build.ref}
    lines = (f"export {name}={shlex.quote(value)}\n" for name, value in values.items())
    append(task / "environment/hbench/server-settings.sh", "".join(lines))
    append(task / "environment/Dockerfile", (IMAGE / "node.Dockerfile").read_text())
    append(task / "environment/Dockerfile", (IMAGE / "kernel-mcp.Dockerfile").read_text())
    headers = {"Authorization": "Bearer ${KERNEL_API_KEY}"}
    ready = f"redis-cli ping && curl --silent --fail --request OPTIONS {shlex.quote(build.url)}"
    return {
        "mcp_servers": [{"name": toolset.server, "transport": "streamable-http", "url": build.url, "headers": headers}],
        "healthcheck": {"command": ready, "interval_sec": 2.0, "retries": 30},
    }
