"""A local run and a remote one, side by side."""

import pytest

from harness.engines.catalogue import ROSTER
from harness.scoring.comparable import side_by_side
from harness.scoring.scores import score
from harness.store.manifest import IdentityChange, RemoteRecord
from tests.made_up import made_up_run
from tests.reported import HOSTILE, save


@pytest.fixture
def runs():
    """Task 0 is comparable, 1 too, 2 cannot be judged remotely, 3 changed, 4 is infra, and 5 ran only here."""
    local = made_up_run([dict.fromkeys(ROSTER, ("pass", "pass"))] * 6)
    remote = made_up_run([{"far": [status]} for status in ("pass", "fail", "pass", "fail", "infra")])
    remote.manifest.not_comparable = {remote.tasks.pop(2).task_id: "it needs a directory"}
    del remote.rows[2]
    remote.tasks[2].digest = "edited"
    remote.manifest.engines["far"].remote = RemoteRecord(
        endpoint="wss://far.invalid/",
        fixtures_url="loopback",
        command=["hbench", "remote", "run", "far"],
        shared_browser=False,
        round_trip_ms=1,
        preflight={},
        identity_changes=[IdentityChange(at="noon", identity={"product": HOSTILE})],
    )
    return local, remote


def test_five_engines_share_one_denominator_and_have_no_formal_score(runs):
    assert score(runs[0]).formal
    scores = score(side_by_side(runs[::-1]))
    tallies = {name: (own.overall.passed, own.overall.total) for name, own in scores.engines.items()}
    assert tallies == dict.fromkeys(ROSTER, (2, 2)) | {"far": (1, 2)}
    assert not scores.formal and not any(own.scored for own in scores.engines.values())


@pytest.mark.parametrize("suffix", ["md", "html"])
def test_the_report_lists_what_it_removed_and_offers_commands_that_exist(place, runs, suffix):
    for run_id, run in zip(("here", "there"), runs, strict=True):
        save(place, run_id, run)
    place.hbench("report here there")
    text = (place.root / f"reports/comparisons/here+there.{suffix}").read_text()
    for reason, task in [("it needs a directory", "t2"), ("differs between", "t3"), ("not in the run there", "t5")]:
        assert any(reason in line and f"family.{task}" in line for line in text.splitlines())
    assert "identity of far changed mid-run" in text and "only each task" in text
    assert "hbench reproduce here" in text and "hbench remote run far --seed default --k 1 --task" in text
    assert "--engine far" not in text and "</script><img" not in text and "\x1b" not in text


def test_the_local_verbs_send_a_remote_run_to_its_own(place, runs):
    save(place, "there", runs[1])
    assert place.hbench("reproduce there").splitlines()[1:] == ["hbench remote run far --seed default --k 1"]
    assert "hbench remote run far --resume --run-id there" in place.hbench("run --resume --run-id there", status=2)
    assert "far is remote" in place.hbench("explain there t1 --engine far", status=2)
    assert "hbench remote run" in place.hbench("run --engines kitesurf", status=2)


def test_runs_that_cannot_stand_side_by_side_are_refused(place, runs):
    save(place, "here", runs[0])
    for task in runs[1].tasks:
        task.digest = "edited"
    save(place, "there", runs[1])
    assert "no comparable task in common" in place.hbench("report here there", status=2)
    assert "far is in more than one" in place.hbench("report here there there", status=2)
