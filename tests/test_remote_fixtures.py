"""`hbench fixtures serve`, with a run's gateway behind it."""

import asyncio
import contextlib
import re
import signal
from types import SimpleNamespace

import aiohttp
import pytest
from yarl import URL

from harness.corpus.load import load_corpus
from harness.errors import UsageError
from harness.remote.gateway import Exposure, PublicSite, open_gateway
from harness.workspace import Workspace


@pytest.fixture
def served(place):
    with place.spawn("harness", "fixtures", "serve", "--port", "0") as server:
        try:
            yield URL(re.search(r"http://\S+", server.stdout.readline())[0])
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait() == 130 and "Traceback" not in server.stdout.read()


def test_only_a_live_attempts_fixture_is_served(place, served):
    place.write("fixtures/mine/index.html", "<p>mine</p>")
    place.write("fixtures/other/index.html", "<p>private</p>")
    (place.root / "fixtures/mine/link.txt").symlink_to(place.write("private.txt", "private"))
    steps = '[{ op = "goto", url = "{site}/" }, { op = "text", selector = "p", equals = "{word1}" }]'
    place.write("tasks/mine.toml", f'[[task]]\nname = "t"\nabout = "A task."\nfixture = "mine"\nsteps = {steps}')
    workspace, exposure = Workspace(place.root), Exposure(served, None, served.port)
    source = next(each for each in load_corpus(workspace).sources if each.name == "mine.t")
    rig = SimpleNamespace(equipment=SimpleNamespace(packages=place.root), nursery=None)

    async def visit():
        async with aiohttp.ClientSession() as http:

            async def status(path):
                async with http.get(URL(f"{served}{path}", encoded=True)) as response:
                    assert "private" not in await response.text()
                    return response.status

            assert await status("/") == 404
            async with open_gateway(workspace, exposure) as gateway:
                async with PublicSite(source, "seed", rig, gateway) as site:
                    base = site["base"]
                    assert [await status(base + path) for path in ("/", "/_/ok")] == [200, 200]
                    outside = ["/../other/", "/%2e%2e/%2e%2e/private.txt", "/link.txt", "/_/packages/private.txt"]
                    for path in [
                        "/",
                        "/index.html",
                        "/_/echo",
                        base[:-1],
                        f"{base}0/",
                        *(base + end for end in outside),
                    ]:
                        assert await status(path) == 404, path
                    with pytest.raises(UsageError, match="is taken, by another run"):
                        await contextlib.AsyncExitStack().enter_async_context(open_gateway(workspace, exposure))
                    assert await status(f"{base}/") == 200
                assert await status(f"{base}/") == 404
            assert await status(f"{base}/") == 404

    asyncio.run(visit())
    assert "Change --host or --port" in place.hbench(f"fixtures serve --port {served.port}", status=2)


def test_a_certificate_that_is_none_is_refused(place):
    assert "not a PEM certificate" in place.hbench(f"fixtures serve --cert '{place.write('c.pem', 'x')}'", status=2)
