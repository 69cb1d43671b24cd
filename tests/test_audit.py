import io
import os
import tarfile

import pytest

from tests.support import Place, tamper


@pytest.fixture
def measured(place):
    place.stand_in("toy", "--echo --wrong bad")
    place.echo_tasks("fine", "bad")
    place.hbench("run --tag mine --engines toy --run-id r")
    return place


def test_audit_names_each_edited_file_and_each_input_that_differs(measured):
    for name, old, new, words in [
        ("runs/r/results.jsonl", b'"fail"', b'"pass"', "runs/r/results.jsonl: was edited"),
        ("runs/r/tasks.jsonl", b"echoes", b"ECHOES", "runs/r/tasks.jsonl: was edited"),
        ("runs/r/run_manifest.json", b'"k": 1', b'"k": 2', "runs/r/run_manifest.json: was edited"),
        ("runs/r/scores.json", b'"passed": 1', b'"passed": 2', "runs/r/scores.json: is not what the run gives"),
        ("reports/r.html", b"50.0%", b"99.0%", "reports/r.html: is not what the run gives"),
        ("tasks/mine.toml", b'"bad {', b'"bed {', "tasks/mine.toml: task bad differs"),
        ("bin/toy", b"exec", b"eval", "toy: bin/toy is not the pinned build"),
    ]:
        path = measured.root / name
        content = path.read_bytes()
        tamper(path, old, new)
        (line,) = measured.hbench("audit r", 1).splitlines()
        assert words in line
        path.write_bytes(content)
    measured.hbench("audit r")


def test_a_bundle_is_deterministic_and_verifies_anywhere(measured, tmp_path):
    measured.hbench(f"bundle r -o {tmp_path}/one.tar.gz")
    os.utime(measured.root / "runs/r/results.jsonl", (0, 0))
    measured.hbench("bundle r")
    assert (tmp_path / "one.tar.gz").read_bytes() == (measured.root / "reports/r.tar.gz").read_bytes()
    elsewhere = Place(tmp_path).spawn("harness", "audit", "one.tar.gz", env={"TZ": "Asia/Tokyo", "LC_ALL": "C"})
    assert "byte for byte" in elsewhere.communicate()[0]
    with tarfile.open(tmp_path / "one.tar.gz") as tar:
        assert tar.extractfile("r/report.html").read() == (measured.root / "reports/r.html").read_bytes()


def test_a_changed_or_cut_bundle_does_not_verify(measured, tmp_path):
    measured.hbench(f"bundle r -o {tmp_path}/good.tar.gz")
    with tarfile.open(tmp_path / "good.tar.gz") as good, tarfile.open(tmp_path / "bad.tar", "w") as bad:
        for member in good:
            bad.addfile(
                member, io.BytesIO(good.extractfile(member).read().replace(b'"status":"fail"', b'"status":"pass"'))
            )
    assert "results.jsonl does not match SHA256SUMS" in measured.hbench(f"audit {tmp_path}/bad.tar", 1)
    (tmp_path / "cut.tar.gz").write_bytes((tmp_path / "good.tar.gz").read_bytes()[:900])
    assert "not a whole tar archive" in measured.hbench(f"audit {tmp_path}/cut.tar.gz", 2)


def test_a_damaged_row_is_named_by_its_line(measured):
    tamper(measured.root / "runs/r/results.jsonl", b'"status":"pass"', b'"status":"pa ss')
    assert "results.jsonl: line 2 is damaged" in measured.hbench("report r", 2)


def test_a_run_from_a_newer_release_is_refused_by_name(measured):
    tamper(measured.root / "runs/r/run_manifest.json", b'"format_version": 1', b'"format_version": 9')
    for verb in ("report", "audit", "bundle"):
        assert "run_manifest.json: has format version 9" in measured.hbench(f"{verb} r", 2)


@pytest.mark.parametrize(
    ("record", "remedy"), [("parity_manifest.json", "hbench report r"), ("agent_run.json", "hbench agents report r")]
)
def test_a_run_of_another_lane_is_called_what_it_is(place, record, remedy):
    place.write(f"runs/r/{record}", "{}")
    assert remedy in place.hbench("audit r", 2)
