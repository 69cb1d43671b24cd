"""What an attempt's status is, and who is blamed."""

import hashlib
import json
import signal

import pytest

from tests.support import by_name, until

RUN = "run --tag mine --engines toy --jobs 1 --run-id r"


def test_each_fault_has_its_status_and_spares_the_next_attempt(place):
    place.stand_in("toy", "--echo --wrong bad")
    faults = {"bad": "fail", "die": "crash", "hang": "timeout", "lack": "unsupported", "refuse": "fail"}
    place.echo_tasks(*faults, *(f"{name}_not" for name in faults))
    place.hbench(RUN)
    rows = {name: own[0] for name, own in by_name(place.rows("r")).items()}
    assert {name: rows[name]["status"] for name in faults} == faults
    assert {rows[name]["failure"]["origin"] for name in faults} == {"engine"}
    assert [(rows[f"{name}_not"]["status"], rows[f"{name}_not"]["first_outcome"]) for name in faults] == [
        ("pass", None)
    ] * 5
    failure = rows["bad"]["failure"]
    assert failure["step"] == "evaluate bad {word1}"
    assert failure["expected"].startswith('"bad ') and "wrong" in failure["seen"]


def test_engine_exit_overrides_a_pass(place):
    place.stand_in("toy")
    place.echo_tasks("die_after")
    place.hbench(RUN)
    assert [row["status"] for row in place.rows("r")] == ["crash"]


def test_an_engine_that_wears_out_passes_and_the_row_says_so(place):
    place.stand_in("toy")
    place.echo_tasks("fine", "wear")
    place.hbench(RUN)
    row = by_name(place.rows("r"))["wear"][0]
    assert (row["status"], row["first_outcome"]["status"], row["first_outcome"]["cause"]) == (
        "pass",
        "fail",
        "used_engine",
    )
    assert place.json("runs/r/scores.json")["engines"]["toy"]["passed_on_confirmation"] == {"used_engine": 1}


def test_process_isolation_gives_each_attempt_a_new_engine(place):
    place.stand_in("toy")
    place.echo_tasks("wear")
    place.hbench(f"{RUN} --k 3 --isolation process")
    assert [(row["status"], row["first_outcome"]) for row in place.rows("r")] == [("pass", None)] * 3


def test_real_flakiness_costs_the_task(place):
    place.stand_in("toy", f"--echo --tally '{place.root}/tally'")
    place.echo_tasks("alternate")
    place.hbench(f"{RUN} --k 3")
    scores = place.json("runs/r/scores.json")["engines"]["toy"]
    assert (scores["overall"], scores["flaky"]) == ({"passed": 0, "total": 1}, ["l1.raw_cdp.mine.alternate"])


def test_an_engine_without_an_identity_is_not_excused(place):
    place.stand_in("toy", "--echo --mute")
    place.echo_tasks("fine")
    place.hbench(RUN)
    assert [(row["status"], row["failure"]["step"]) for row in place.rows("r")] == [("fail", "connect")]


def test_rows_have_their_seeds_and_no_host_path(place):
    place.stand_in("toy", f"--echo --tally '{place.root}/tally'")
    place.echo_tasks("fine", "die")
    place.hbench(f"{RUN} --k 2 --seed s --provenance-level full")
    for row in place.rows("r"):
        assert row["seed"] == hashlib.sha256(f"s:{row['task_id']}:{row['attempt']}".encode()).hexdigest()[:12]
    assert "cpu_affinity" in place.json("runs/r/run_manifest.json")["host"]
    for path in [*place.root.glob("runs/r/*"), *place.root.glob("reports/*")]:
        assert place.root.name not in path.read_text()


def test_an_engine_gets_no_secret_and_no_proxy(place, monkeypatch):
    monkeypatch.setenv("API_KEY", "hunter2")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    binary = place.stand_in("toy")
    binary.write_text(binary.read_text().replace("exec ", f"env > '{place.root}/env'\nexec "))
    place.hbench(f"engines add toy --binary '{binary}'")
    place.echo_tasks("fine")
    place.hbench(RUN)
    environment = (place.root / "env").read_text()
    assert "PATH=" in environment and "hunter2" not in environment and "proxy" not in environment
    assert [row["status"] for row in place.rows("r")] == ["pass"]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_leaves_nothing_behind_and_resumes(place, stop, status):
    place.stand_in("toy")
    place.echo_tasks("fine", "hang-1", "hang-2", "last")
    process = place.spawn("harness", *RUN.split(), "--k", "2")
    until(lambda: len(place.rows("r")) >= 2)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[0]
    assert process.returncode == status
    until(lambda: not place.leftovers())
    before = place.rows("r")
    assert len(before) < 8
    place.hbench("report r")
    assert "incomplete" in (place.root / "reports/r.md").read_text()
    with (place.root / "runs/r/results.jsonl").open("a") as results:
        results.write(json.dumps(before[0])[:40])
    assert "another seed" in place.hbench("run --resume --run-id r --seed other", 2)
    place.hbench("run --resume")
    after = place.rows("r")
    assert after[: len(before)] == before
    assert len({row["inputs"] for row in after}) == len(after) == 8
    place.hbench("audit r")
