"""`--scheduler`, on a real Dask scheduler and workers."""

import shutil
import signal
import socket
import sys

import dask
import pytest

from tests.dask_cluster import Cluster
from tests.support import Place, until, verdicts

RUN = "run --tag mine --engines toy --jobs 1"


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def cluster(scheduler):
    yield scheduler
    scheduler.end_processes()


def on(cluster, place, line):
    process = place.spawn("harness", *line.split(), "--scheduler", cluster.address)
    cluster.processes.append(process)
    return process


def left(place, cluster):
    return [each for each in place.leftovers() if getattr(each, "pid", 0) not in {w.pid for w in cluster.processes}]


@pytest.mark.real
def test_a_cluster_that_loses_a_worker_and_three_shards_give_the_verdicts_of_a_local_run(real, cluster):
    run = "run --tag purpose.smoke --subset l1.raw_cdp --subset l1.puppeteer --engines lightpanda --k 3 --jobs 1"
    victim = cluster.worker(real)
    real.hbench(f"{run} --run-id local")
    process = on(cluster, real, f"{run} --run-id many")
    until(lambda: real.rows("many"))
    victim.send_signal(signal.SIGSTOP)  # so that it still holds work when the second is at work too
    before = len(real.rows("many"))
    cluster.worker(real)
    until(lambda: len(real.rows("many")) > before + 9)
    victim.kill()
    output = process.communicate()[0]
    assert process.returncode == 0 and "will run again" in output, output
    for number in (1, 2, 3):
        real.hbench(f"{run} --shard {number}/3 --run-id s{number}")
    real.hbench("merge s1 s2 s3 --run-id merged")
    assert verdicts(real.rows("many")) == verdicts(real.rows("local")) == verdicts(real.rows("merged"))
    assert [each["count"] for each in real.json("runs/many/run_manifest.json")["host"]["machines"]] == [2]
    real.hbench("audit many")
    until(lambda: not left(real, cluster))


def test_a_worker_with_other_inputs_gets_no_work_and_the_other_stays_warm(place, cluster):
    launches = place.root / "launches"
    binary = place.stand_in("toy")
    binary.write_text(binary.read_text().replace("exec ", f"echo \"$PPID\" >> '{launches}'\nexec "))
    place.hbench(f"engines add toy --binary '{binary}'")
    place.echo_tasks(*(f"fine-{number}" for number in range(30)))
    other = Place(place.root / "other")
    shutil.copytree(place.root / "tasks", other.root / "tasks")
    other.stand_in("toy")
    other.write("tasks/mine.toml", (other.root / "tasks/mine.toml").read_text().replace("5000", "4000", 1))
    cluster.worker(other)
    refused = place.hbench(f"{RUN} --run-id r --scheduler {cluster.address}", 2)
    assert "engines toy sha256: " in refused and "tasks l1.raw_cdp.mine.fine-0: " in refused
    assert "fine-1" not in refused and not (place.root / "runs/r").exists()
    good = cluster.worker(place)
    cluster.await_workers()
    place.hbench(f"{RUN} --run-id r --scheduler {cluster.address}")
    assert [row["status"] for row in place.rows("r")] == ["pass"] * 30
    assert launches.read_text().split().count(str(good.pid)) == 2, "one launch to identify it, and one for every task"


def test_a_stopped_coordinator_frees_its_workers_and_resumes(place, cluster):
    place.stand_in("toy")
    place.echo_tasks("fine", "hang")
    cluster.worker(place)
    for stop, options in ((signal.SIGKILL, ""), (signal.SIGINT, "--resume")):
        before = place.rows("r")
        process = on(cluster, place, f"{RUN} --k 5 --run-id r {options}")
        until(lambda: len(place.rows("r")) > len(before), 180)  # noqa: B023
        process.send_signal(stop)
        output = process.communicate()[0]
        until(lambda: not left(place, cluster))
    assert process.returncode == 130 and "Traceback" not in output
    assert f"hbench run --resume --run-id r --scheduler {cluster.address}" in output
    before = place.rows("r")
    place.hbench("run --resume --run-id r")
    assert len(place.rows("r")) == 10 and all(row in place.rows("r") for row in before)
    place.hbench("audit r")


def test_a_machine_whose_engine_stops_starting_is_sent_away(place, cluster):
    binary = place.stand_in("toy")
    once = f"[ -e '{place.root}/'$PPID ] && exit 1\ntouch '{place.root}/'$PPID\nexec "
    binary.write_text(binary.read_text().replace("exec ", once))
    place.hbench(f"engines add toy --binary '{binary}'")
    place.echo_tasks(*(f"fine-{number}" for number in range(30)))
    cluster.worker(place)
    assert "broke 10 attempts in a row" in place.hbench(f"{RUN} --run-id r --scheduler {cluster.address}", 2)
    assert [(row["status"], row["failure"]["origin"]) for row in place.rows("r")] == [("infra", "host")] * 10


def test_a_lost_scheduler_is_named_and_costs_no_row(place, tmp_path):
    place.stand_in("toy")
    place.echo_tasks("fine", *(f"hang-{number}" for number in range(30)))
    with Cluster(tmp_path) as cluster:
        cluster.worker(place)
        process = on(cluster, place, f"{RUN} --run-id r")
        until(lambda: place.rows("r"))
        cluster.scheduler.kill()
        output = process.communicate()[0]
        until(lambda: not left(place, cluster))
    assert process.returncode == 2 and "was lost" in output and "Traceback" not in output, output
    assert "--resume" in output and place.rows("r")[0]["status"] == "pass"


@pytest.mark.parametrize(
    "address", ["''", "tcp://", "http://127.0.0.1:1", "tcp://u:hunter2@127.0.0.1:1", "127.0.0.1:x"]
)
def test_a_bad_address_is_refused_before_anything_is_set_up(place, address):
    message = place.hbench(f"run --scheduler {address}", 2)
    assert "that `dask scheduler` prints" in message and "hunter2" not in message
    assert not list(place.root.iterdir())


def test_an_address_where_nothing_listens_is_named(place):
    place.stand_in("toy")
    place.echo_tasks("fine")
    with socket.socket() as bound, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        bound.bind(("127.0.0.1", 0))
        assert "Start `dask scheduler`" in place.hbench(f"{RUN} --scheduler 127.0.0.1:{bound.getsockname()[1]}", 2)
    assert not list(place.root.glob("runs/*"))


def test_only_the_option_needs_dask(place, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("distributed", "harness.build.coordinator"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "distributed", None)
    place.stand_in("toy")
    place.echo_tasks("fine")
    assert "pip install 'headless-bench[cluster]'" in place.hbench(f"{RUN} --scheduler 127.0.0.1:1", 2)
    place.hbench(RUN)
