"""Faults that are no engine's doing. Each must end in a run in which every attempt passes."""

import contextlib
import os
import select
import shlex
import shutil
import signal
import socket
import tempfile
from pathlib import Path

from tests.dask_cluster import Cluster
from tests.faults.scene import ROUND_SECONDS
from tests.support import until


def harness_killed(scene):
    line = f"{scene.pages()} --run-id r"
    scene.moment(process := scene.start(line))
    stop = scene.chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
    if process.is_alive():
        os.kill(process.pid, stop)
    scene.end(process, -stop, 0)
    scene.go_on(line)


def ctrl_c(scene):
    line = f"{scene.pages()} --run-id r"
    scene.moment(process := scene.start(line))
    for _ in range(scene.chance.choice([1, 1, 2, 3])):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        process.join(scene.chance.random() * 0.02)
    scene.end(process, 130, -signal.SIGINT, 0)
    scene.go_on(line)


def engine_killed(scene):
    isolation = scene.chance.choice(["origin", "process"])
    scene.moment(process := scene.start(f"{scene.pages(k=2)} --isolation {isolation} --run-id r"))
    scene.kill_child(process, "--port")
    scene.end(process)
    scene.all_pass()
    assert scene.place.json("runs/r/run_manifest.json")["engines"]["lightpanda"]["identity"]["product"]


def driver_worker_killed(scene):
    scene.moment(process := scene.start(f"{scene.pages(subset='l1.puppeteer', k=2)} --run-id r"))
    scene.kill_child(process, "worker.mjs")
    scene.end(process)
    scene.all_pass()


def dask_worker_killed(scene):
    line = f"{scene.pages()} --run-id r"
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        workers = [cluster.worker(scene.place) for _ in range(2)]
        scene.moment(process := scene.start(f"{line} --scheduler {cluster.address}"))
        scene.chance.choice(workers).kill()
        before = scene.place.rows("r")
        scene.end(process)
    scene.all_pass(before)


def disk_full_under_the_run(scene):
    line, root = f"{scene.pages()} --run-id r", scene.place.root
    (root / "runs").mkdir()
    small = scene.small_disk("runs", 4 * scene.chance.randint(1, 6), afterwards="cp -a runs kept")
    text = scene.end(scene.start(line, small), 2).text
    assert "runs/r/" in text and "No space left on device" in text, text
    shutil.copytree(root / "kept", root / "runs", dirs_exist_ok=True)
    scene.go_on(line)


def disk_full_under_the_engine(scene):
    """Once the run has begun, since a temporary directory that is full from the start is passed over."""
    line = f"{scene.pages(k=3)} --isolation process --run-id r"
    process = scene.start(line, scene.small_disk("tmp", 20 << 10))
    scene.moment(process)
    with contextlib.suppress(OSError):
        Path(f"/proc/{process.pid}/cwd/tmp/filler").write_bytes(bytes(21 << 20))
    if (ended := scene.end(process, 0, 2)).status:
        assert "No space left on device" in ended.text, ended.text
        scene.go_on(line)
    else:
        scene.all_pass()


def two_runs(scene):
    line = scene.pages()
    if scene.chance.random() < 0.5:
        for process in [scene.start(line) for _ in range(2)]:
            scene.end(process)
        first, second = (path.name for path in scene.place.root.glob("runs/*"))
        scene.all_pass(run_id=first)
        scene.all_pass(run_id=second)
    else:
        ended = [scene.end(process, 0, 2) for process in [scene.start(f"{line} --run-id r") for _ in range(2)]]
        (refusal,) = (each.text for each in ended if each.status)
        assert "Another process is writing the run r" in refusal or "The run r exists" in refusal, refusal
        scene.all_pass()


def port_taken(scene):
    """The engine's launcher holds back one launch until the port is taken, by a listener that answers or does not."""
    place, launch = scene.place, scene.chance.randint(1, 2)
    binary, root = place.stand_in("toy"), shlex.quote(str(place.root))
    hold = f'echo $2 >> {root}/ports\n[ "$(wc -l < {root}/ports)" = {launch} ] && read _ < {root}/taken\nexec '
    binary.write_text(binary.read_text().replace("exec ", hold))
    place.hbench(f"engines add toy --binary '{binary}'")
    place.echo_tasks("fine", "good")
    os.mkfifo(place.root / "taken")
    ports, scene.attempts = place.write("ports", ""), 2
    process = scene.start("run --tag mine --engines toy --jobs 1 --run-id r")
    until(lambda: len(ports.read_text().split()) == launch)
    with socket.create_server(("127.0.0.1", int(ports.read_text().split()[-1]))) as other:
        place.write("taken", "\n")
        if scene.chance.random() < 0.5:
            other.settimeout(ROUND_SECONDS)
            with other.accept()[0] as asker:
                asker.recv(4096)
                asker.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
        scene.end(process)
    scene.all_pass()
    assert not any(row["first_outcome"] for row in place.rows("r"))


def small_shared_memory(scene):
    small = scene.small_disk("/dev/shm", scene.chance.choice([4, 64, 1024]))
    scene.end(scene.start(f"{scene.pages('chrome', k=1)} --jobs 1 --run-id r", small))
    scene.all_pass()


def proxy_variables(scene):
    subset = scene.chance.choice(["l1.raw_cdp", "l1.puppeteer"])
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        names = [case(f"{kind}_proxy") for kind in ("http", "https", "ws", "all") for case in (str.lower, str.upper)]
        settings = dict.fromkeys(names, f"http://127.0.0.1:{proxy.getsockname()[1]}") | {"no_proxy": "", "NO_PROXY": ""}
        scene.end(
            scene.start(f"{scene.pages(subset=subset, k=1)} --run-id r", first=lambda: os.environ.update(settings))
        )
        assert not select.select([proxy], [], [], 0)[0], "something went to the proxy"
    scene.all_pass()
