import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.engines.catalogue import ROSTER
from harness.scoring.scores import derive, score
from tests.made_up import made_up_run
from tests.support import by_name

STATUSES = st.sampled_from(["pass", "pass", "pass", "fail", "timeout", "crash", "unsupported", "infra"])
OUTCOMES = st.lists(
    st.fixed_dictionaries({name: st.lists(STATUSES, min_size=2, max_size=2) for name in ROSTER}), min_size=1
)
PASSES = {name: ["pass"] for name in ROSTER}


@pytest.mark.parametrize("mode", ["baseline_checked", "independent"])
@pytest.mark.parametrize("policy", ["best_effort", "required"])
def test_formal_scores_of_four_engines(place, mode, policy):
    for name, wrong in {"chrome": "a", "moli": "none", "lightpanda": "a,b", "obscura": "b,c"}.items():
        place.stand_in(name, f"--echo --wrong {wrong}")
    place.echo_tasks("a", "b", "c")
    place.hbench(f"run --tag mine --run-id r --score-mode {mode} --chrome-baseline {policy}")
    scores, gated = place.json("runs/r/scores.json"), policy == "required"
    assert scores["formal"] and scores["selection"] == "--tag mine"
    assert scores["chrome_fails"] == ["l1.raw_cdp.mine.a"]
    passed = (
        {"chrome": 2, "moli": 2, "lightpanda": 1, "obscura": 0}
        if gated
        else dict(zip(ROSTER, (2, 3, 1, 1), strict=True))
    )
    assert {name: own["overall"] for name, own in scores["engines"].items()} == {
        name: {"passed": count, "total": 3 - gated} for name, count in passed.items()
    }
    assert [own["scored"] for own in scores["engines"].values()] == [mode == "independent", True, True, True]
    moli = by_name(place.rows("r"), "moli")
    assert (moli["a"][0]["status"], moli["a"][0]["score_included"]) == (
        ("chrome_gate_fail", False) if gated else ("pass", True)
    )
    assert by_name(place.rows("r"), "chrome")["b"][0]["score_included"] == (mode == "independent")


def test_less_than_the_roster_gives_observed_rates_only():
    run = made_up_run([{"chrome": ["pass"], "lightpanda": ["pass"]}])
    derive(run, scores := score(run))
    assert scores.not_formal_because == ["the roster lacks moli, obscura"]
    assert not any(row.score_included for row in run.rows)


@pytest.mark.parametrize(("infra", "formal"), [(1, True), (2, False)])
def test_infra_leaves_every_denominator_and_over_one_percent_ends_the_formal_score(infra, formal):
    scores = score(made_up_run([PASSES | {"moli": ["infra"]}] * infra + [PASSES] * (100 - infra)))
    assert scores.formal == formal
    assert {own.overall.total for own in scores.engines.values()} == {100 - infra}


def test_a_run_that_lacks_a_row_is_not_scored_as_complete():
    run = made_up_run([PASSES, PASSES])
    run.rows.pop()
    assert score(run).not_formal_because == ["the run is incomplete"]


def test_a_capability_needs_all_its_probes():
    run = made_up_run([PASSES, PASSES, PASSES | {"moli": ["fail"]}, PASSES])
    for task, capability in zip(run.tasks, ["whole", "mixed", "mixed", "part"], strict=True):
        task.capability = capability
    run.manifest.capabilities = {"whole": 1, "mixed": 2, "part": 2}
    moli = score(run).engines["moli"]
    assert moli.capability_verdicts == {"whole": "pass", "mixed": "fail", "part": "missing"}
    assert (moli.capabilities.passed, moli.capabilities.total) == (1, 2)


@given(OUTCOMES, st.sampled_from(["best_effort", "required"]), st.randoms())
def test_scores_depend_on_neither_row_order_nor_derived_fields(outcomes, policy, random):
    run = made_up_run(outcomes, chrome_baseline=policy)
    scores = score(run)
    derive(run, scores)
    assert score(dataclasses.replace(run, rows=random.sample(run.rows, len(run.rows)))) == scores
    for own in scores.engines.values():
        assert own.overall.total == len(outcomes) - len(scores.excluded)
        assert sum(tally.passed for tally in own.axes["subset"].values()) == own.overall.passed
