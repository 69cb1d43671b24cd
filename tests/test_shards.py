"""`--shard` and `hbench merge`, and what they share with every run: assembling its rows."""

import copy
import itertools
import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.build.assembling import assemble
from harness.build.backlog import MAX_LOSSES, Backlog
from harness.corpus.load import load_corpus
from harness.engines.catalogue import ROSTER
from harness.errors import UsageError
from harness.runner.plan import Attempts, shard_of
from harness.scoring.scores import derive, score
from harness.store import runs
from harness.workspace import Workspace
from tests.made_up import made_up_run
from tests.support import ROOT, Place, verdicts

RUN = "run --tag mine --engines toy --jobs 1"


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("shards"))
    place.stand_in("toy")
    place.echo_tasks("fine", "good")
    for name, options in {"s1": "1/3", "s2": "2/3 --order x", "s3": "3/3", "half": "2/2", "other": "2/3 --k 2"}.items():
        place.hbench(f"{RUN} --run-id {name} --shard {options}")
    return place


def test_merged_shards_are_the_whole_run_and_only_they_have_a_formal_score(place):
    for name in ROSTER:
        place.stand_in(name, "--echo --wrong bad" if name == "chrome" else "--echo")
    place.echo_tasks("bad", "fine")
    run = "run --tag mine --chrome-baseline required --isolation origin"
    place.hbench(f"{run} --run-id whole")
    for number in (1, 2):
        assert f"No formal score: it is shard {number} of 2." in place.hbench(
            f"{run} --shard {number}/2 --run-id s{number}"
        )
        assert [row["score_included"] for row in place.rows(f"s{number}")] == [False] * 4
    downloaded = shutil.move(place.root / "runs/s2", place.root / "artifact 2")
    place.hbench(f"merge '{downloaded}' s1 --run-id merged")
    assert verdicts(place.rows("merged")) == verdicts(place.rows("whole"))
    assert {row["run_id"] for row in place.rows("merged")} == {"merged"}
    assert place.json("runs/merged/scores.json") == place.json("runs/whole/scores.json") | {"run_id": "merged"}
    assert place.json("runs/merged/scores.json")["formal"]
    digests = [place.json(f"runs/{name}/run_manifest.json")["digests"] for name in ("whole", "merged")]
    assert digests[0] == digests[1]
    place.hbench("audit merged")


def test_a_shard_does_not_pass_as_a_whole_run(sharded):
    sharded.hbench("merge s1 s2 s3 --run-id all")
    expected = f"--expected '{sharded.root}/expected.toml'"
    sharded.hbench(f"check all {expected} --update")
    assert "is a shard" in sharded.hbench(f"check s1 {expected}", 2)
    sharded.hbench(f"check s1 {expected} --update", 2)
    assert "is a shard" in sharded.hbench("audit s1", 1)
    assert "--shard 1/3" in sharded.hbench("reproduce s1")
    assert "another shard" in sharded.hbench("run --resume --run-id s1 --shard 2/3", 2)
    assert "no shard" in sharded.hbench("merge all --run-id again", 2)
    assert "exists" in sharded.hbench("merge s1 s2 s3 --run-id all", 2)


@pytest.mark.parametrize(
    ("shards", "message"),
    [
        ("s1 s3", "Missing: shard 2/3"),
        ("s1 s2 s3 s2", "s2 and s2 overlap"),
        ("s1 half", "number of shards: 3 against 2"),
        ("s1 other s3", "parameters k: 1 against 2"),
        ("s1 s2 s4", "unknown run 's4'"),
    ],
)
def test_merge_refuses(sharded, shards, message):
    assert message in sharded.hbench(f"merge {shards} --run-id refused", 2)
    assert not (sharded.root / "runs/refused").exists()


def test_merge_refuses_a_shard_that_was_edited_or_stopped(sharded, tmp_path):
    directory = shutil.copytree(sharded.root / "runs/s1", tmp_path / "s1")
    (directory / runs.RESULTS).write_text("")
    assert "results.jsonl was edited" in sharded.hbench(f"merge {directory} s2 s3 --run-id refused", 2)
    runs.write_manifest(directory, runs.read_manifest(directory))
    assert "1 attempts have no row" in sharded.hbench(f"merge {directory} s2 s3 --run-id refused", 2)
    runs.write_manifest(directory, runs.read_manifest(directory).model_copy(update={"complete": False}))
    assert "incomplete" in sharded.hbench(f"merge {directory} s2 s3 --run-id refused", 2)
    assert not (sharded.root / "runs/refused").exists()


@pytest.mark.parametrize("text", ["0/3", "4/3", "1/0", "2", "a/b", "''", "1/10001", "1/2/3"])
def test_a_bad_shard_is_refused(place, text):
    assert "write I/N" in place.hbench(f"run --shard {text}", 2)


def test_shards_split_every_subset_evenly():
    tasks = load_corpus(Workspace(ROOT)).tasks
    for count in (2, 3, 7, 64):
        shards = [shard_of(tasks, (number, count)) for number in range(1, count + 1)]
        assert sorted(task.id for shard in shards for task in shard) == [task.id for task in tasks]
        sizes = [Counter(task.subset for task in shard) for shard in shards]
        for subset in {task.subset for task in tasks}:
            assert max(each[subset] for each in sizes) - min(each[subset] for each in sizes) <= 1


STATUSES = st.lists(st.sampled_from(["pass"] * 9 + ["fail", "crash", "infra"]), min_size=2, max_size=2)


@given(
    st.lists(st.fixed_dictionaries(dict.fromkeys(ROSTER, STATUSES)), min_size=1, max_size=3),
    st.sampled_from(["required", "best_effort"]),
)
def test_rows_assembled_on_disk_are_those_that_scoring_gives(outcomes, policy):
    run = made_up_run([{name: each[name] for name in ROSTER} for each in outcomes], chrome_baseline=policy)
    expected = copy.deepcopy(run)
    derive(expected, score(expected))
    random.Random(0).shuffle(run.rows)
    with tempfile.TemporaryDirectory() as folder:
        runs.write_lines(Path(folder, runs.TASKS), run.tasks)
        runs.write_lines(Path(folder, runs.RESULTS), run.rows)
        assemble(Path(folder), run)
        assert list(map(runs.as_line, runs.read_run(Path(folder)).rows)) == list(map(runs.as_line, expected.rows))
        runs.write_lines(Path(folder, runs.RESULTS), [*run.rows, run.rows[0]])
        with pytest.raises(UsageError, match="one too many"):
            assemble(Path(folder), run)


@given(st.sets(st.integers(0, 89)), st.integers())
def test_each_attempt_is_finished_once_and_only_one_that_ends_its_machines_is_given_up(positions, seed):
    def attempt(position):
        return SimpleNamespace(task=SimpleNamespace(driver=position // 30), engine=position // 3 % 2)

    chance, fatal = random.Random(seed), {12, 13, 14}
    backlog = Backlog(
        Attempts(SimpleNamespace(parameters=SimpleNamespace(k=3), attempt=attempt), sorted(positions)), ""
    )
    held, finished, given_up, losses = {name: [] for name in "abc"}, [], [], 0
    while backlog.unfinished:
        own = held[name := chance.choice("abc")]
        own += itertools.chain(*backlog.take(name, chance.randrange(6)))
        if fatal & {*own}:
            given_up += backlog.lose(name)
            held[name], losses = [], losses + 1
        elif own:
            finished.append(own.pop(chance.randrange(len(own))))
            backlog.finish(name, finished[-1])
    assert sorted(finished) == sorted(positions - fatal) and sorted(given_up) == sorted(positions & fatal)
    assert losses == MAX_LOSSES * bool(given_up)
