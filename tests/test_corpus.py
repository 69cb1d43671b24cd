"""The size and reach of the built-in corpus."""

import json
from collections import Counter

import pytest

from harness.build.adapters import NpmInstall
from harness.corpus.load import load_corpus
from harness.workspace import Workspace
from tests.support import ROOT

FAILURE_KINDS = {
    "framework_input", "nothing_done", "workers", "redirects", "forms", "request_headers", "encodings",
    "loading_order", "missing_errors", "interception", "several_clients", "long_use",
}  # fmt: skip


@pytest.fixture(scope="module")
def corpus():
    return load_corpus(Workspace(ROOT))


def test_the_corpus_is_valid_and_matches_its_manifest(place):
    assert "valid tasks in 18 subsets" in place.hbench("validate")


def test_the_corpus_meets_its_minimums(corpus):
    kinds = Counter(source.kind for source in corpus.sources)
    assert len(corpus.tasks) >= 2500
    assert kinds["raw_cdp"] >= 400 and kinds["scenario"] >= 160 and kinds["probe"] >= 300
    assert len({task.capability for task in corpus.tasks} - {None}) >= 120


def test_every_failure_kind_has_tasks_and_every_subset_has_smoke(corpus):
    tags = {tag for source in corpus.sources for tag in source.definition.tags}
    assert tags == {f"failure.{kind}" for kind in FAILURE_KINDS} | {
        "purpose.smoke",
        "purpose.endurance",
        "purpose.conformance",
    }
    assert len({task.subset for task in corpus.tasks if "purpose.smoke" in task.source.definition.tags}) == 18


@pytest.mark.real
def test_the_stable_protocol_is_covered_or_left_out_with_a_reason(corpus, checkout):
    install = NpmInstall(checkout, ROOT / "tests/protocol", "protocol")
    install.obtain()
    files = (install.modules / "devtools-protocol/json").glob("*_protocol.json")
    is_stable = {
        f"{domain['domain']}.{entry['name']}": not any(
            part.get(flag) for part in (domain, entry) for flag in ("experimental", "deprecated")
        )
        for path in files
        for domain in json.loads(path.read_text())["domains"]
        for entry in [*domain.get("commands", []), *domain.get("events", [])]
    }
    stable = {name for name in is_stable if is_stable[name]}
    covered = {name for source in corpus.sources if source.kind == "raw_cdp" for name in source.definition.covers}
    lines = [line for path in ROOT.glob("tasks/left_out/*.txt") for line in path.read_text().splitlines()]
    left_out = {line.partition(": ")[0] for line in lines if line.partition(": ")[2]}
    assert covered - is_stable.keys() == covered & left_out == stable - covered - left_out == set()
    assert len(stable & covered) >= 0.95 * len(stable) > 200
