import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support import ROOT

pytestmark = pytest.mark.real

TASK = """[[task]]
name = "own"
about = "A user's page."
fixture = "own"
steps = [{ op = "goto", url = "{site}/" }, { op = "title", equals = "{word1}" }]
"""


def test_the_wheel_works_in_an_empty_directory(place, checkout, tmp_path, monkeypatch):
    monkeypatch.delenv("HBENCH_CHROME", raising=False)

    def run(*command):
        done = subprocess.run(command, cwd=place.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    uv, hbench = find_uv_bin(), tmp_path / "env/bin/hbench"
    run(uv, "build", "--out-dir", tmp_path, ROOT)
    run(uv, "venv", "--python", sys.executable, tmp_path / "env")
    run(uv, "pip", "install", "--python", tmp_path / "env", *tmp_path.glob("*.whl"))
    place.write("tasks/own.toml", TASK)
    place.write("fixtures/own/index.html", "<title>{word1}</title>")
    selection = ["--subset", "l1.selenium", "--task", "own.*", "--task", "conformance.goto_title_url"]
    run(hbench, "run", *selection, "--run-id", "r")
    assert [(row["engine"], row["status"]) for row in place.rows("r")] == [
        ("chrome", "pass"),
        ("lightpanda", "pass"),
    ] * 2
    run(hbench, "report", "r", "-o", "mine.html")
    assert (place.root / "mine.html").read_bytes() == (place.root / "reports/r.html").read_bytes()
    assert "report:four_engine" in run(hbench, "doit", "list", "--all")
    run(hbench, "validate")
