"""The profiler against known use."""

import asyncio
import itertools
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.corpus.schema import Definition
from harness.corpus.task import Source
from harness.processes.children import Nursery
from harness.resources import tree as kernel
from harness.resources.cgroup import Cgroup
from harness.resources.profiler import Profile
from harness.resources.traffic import Counted, CountedSite
from harness.resources.tree import Tree
from harness.store.usage import Traffic
from tests.support import ROOT

MIB = 1024 * 1024


def profiled(*lines, cgroup=False, interval=0.025):

    async def measure(nursery):
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "start_new_session": True}
        process = await asyncio.create_subprocess_exec(sys.executable, "-S", ROOT / "tests/spender.py", **pipes)

        async def do(line):
            process.stdin.write(f"{line}\n".encode())
            await process.stdout.readline()

        try:
            await process.stdout.readline()
            await do("burn 1")
            tree = Tree(process.pid, nursery.directory)
            group = Cgroup.around(tree.pids(), nursery, "spender") if cgroup else None
            if cgroup and not group:
                pytest.skip("no cgroup is delegated to this user")
            usages = []
            for line in lines:
                await tree.settle(1)
                profile = Profile(tree, group, interval)
                await do(line)
                await tree.settle(1)
                usages.append(profile.finish())
            return usages
        finally:
            process.kill()
            await process.wait()

    with Nursery() as nursery:
        return asyncio.run(measure(nursery))


def test_held_memory_is_measured():
    (usage,) = profiled("hold 200")
    assert usage.pss_end_bytes - usage.pss_start_bytes == pytest.approx(200 * MIB, rel=0.05)
    assert usage.pss_peak_bytes == pytest.approx(usage.pss_end_bytes, rel=0.01)


@pytest.mark.parametrize(
    ("line", "interval"), [("spike 100 50", 0.025), ("spike 100 50", 60), ("child_spikes 100 100", 0.025)]
)
def test_a_short_spike_is_caught_and_not_charged_to_the_next_attempt(line, interval):
    spike, calm = profiled(line, "burn 1", interval=interval)
    assert spike.pss_peak_bytes - spike.pss_start_bytes == pytest.approx(100 * MIB, rel=0.1)
    assert spike.pss_end_bytes - spike.pss_start_bytes < 2 * MIB
    assert calm.pss_peak_bytes - calm.pss_start_bytes < 2 * MIB


@pytest.mark.parametrize("cgroup", [False, True])
def test_cpu_is_counted_in_a_child_that_exits_and_below_a_clock_tick(cgroup):
    child, *burns = profiled("child_burns 500", *["burn 3"] * 3, cgroup=cgroup)
    assert child.cpu_source == ("cgroup" if cgroup else "psutil")
    assert child.cpu_total_ms == pytest.approx(500, rel=0.05)
    assert child.cpu_user_ms + child.cpu_system_ms == pytest.approx(child.cpu_total_ms, abs=0.01)
    assert (child.processes_start, child.processes_peak, child.processes_end) == (1, 2, 1)
    assert min(burn.cpu_total_ms for burn in burns) == pytest.approx(3, rel=0.1)


def test_what_cannot_be_read_is_null_with_a_reason(monkeypatch):
    def denied(pid):
        raise PermissionError

    monkeypatch.setattr(kernel, "pss", denied)
    (usage,) = profiled("burn 30")
    assert (usage.pss_start_bytes, usage.pss_peak_bytes, usage.pss_end_bytes) == (None, None, None)
    assert "does not show" in usage.unread["pss_peak_bytes"]
    assert usage.cpu_total_ms > 29


def test_a_cgroup_is_removed_with_its_command():
    with Nursery() as nursery:
        group = Cgroup.around([], nursery, "empty")
        if not group:
            pytest.skip("no cgroup is delegated to this user")
        assert group.cpu_seconds() == [0, 0, 0]
    with pytest.raises(FileNotFoundError):
        group.cpu_seconds()


def test_traffic_equals_the_bytes_that_a_client_sent_and_received(tmp_path):
    events = {"path": "/events", "chunks": [{"body": "data: 1\n\n"}, {"body": "data: 2\n\n"}]}
    definition = Definition(name="t", about="t", pages={"/big": "x" * 300_000}, routes=[events])
    upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + "A" * 22
    exchanges = [
        ("POST {}/big", "Content-Length: 70000", b"y" * 70_000, b"x" * 300_000),
        ("GET {}/events", "Accept: */*", b"", b"9\r\ndata: 1\n\n\r\n9\r\ndata: 2\n\n\r\n0\r\n\r\n"),
        ("GET {}/_/ws", f"{upgrade}==", b"\x81\x82\0\0\0\0hi", b"\x81\x07echo:hi"),
    ]

    async def talk(nursery):
        known = Traffic()
        async with CountedSite(Source(definition, "raw_cdp", "f", "f", True, None), "s", tmp_path, nursery) as site:
            reader, writer = await asyncio.open_connection(site["host"], site["port"])
            for line, headers, sent, expected in exchanges:
                head = f"{line.format(site['base'])} HTTP/1.1\r\nHost: h\r\n{headers}\r\n\r\n".encode()
                writer.write(head + (b"" if "ws" in line else sent))
                known.response_header_bytes += len(await reader.readuntil(b"\r\n\r\n"))
                writer.write(sent if "ws" in line else b"")
                assert await reader.readexactly(len(expected)) == expected
                known.request_header_bytes += len(head)
                known.request_body_bytes += len(sent)
                known.response_body_bytes += len(expected)
            assert site.traffic == known
            writer.close()

    with Nursery() as nursery:
        asyncio.run(talk(nursery))


@given(st.lists(st.integers(0, 60)), st.binary(max_size=20))
def test_a_request_counts_the_same_however_it_is_split(cuts, body):
    head, traffic = b"POST / HTTP/1.1\r\nHost: h\r\n\r\n", Traffic()
    connection, edges = Counted(asyncio.Protocol(), traffic), [0, *sorted(cuts), 100]
    for start, end in itertools.pairwise(edges):
        connection.data_received((head + body)[start:end])
    assert (traffic.request_header_bytes, traffic.request_body_bytes) == (len(head), len(body))
