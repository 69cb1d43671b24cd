import asyncio

import aiohttp
from yarl import URL

from harness.corpus.load import read_corpus
from harness.processes.children import Nursery
from harness.site.server import Site
from harness.workspace import Workspace

TASK = """[[task]]
name = "own"
about = "A site."
fixture = "own"
pages = { "/echo" = "<p>{query.q}" }
server_saw = [{ path = "/" }]
"""


def test_a_site_serves_its_own_fixture_below_its_token_and_nothing_else(place):
    place.write("fixtures/own/index.html", "{word1}")
    place.write("fixtures/secret.txt", "secret")
    (place.root / "fixtures/own/link.txt").symlink_to("../secret.txt")
    (source,) = read_corpus(Workspace(place.root), [place.write("tasks/own.toml", TASK)]).sources

    async def visit(nursery):
        async with (
            aiohttp.ClientSession() as http,
            Site(source, "a", place.root, nursery) as site,
            Site(source, "b", place.root, nursery) as other,
        ):

            async def get(url):
                async with http.get(URL(url, encoded=True)) as response:
                    return await response.text() if response.ok else response.status

            assert await get(f"{site['site']}/") == site["word1"] != other["word1"]
            assert await get(f"{site['cross']}/echo?q=%3Cb%3E") == "<p>&lt;b&gt;"
            for path in ("/../secret.txt", "/%2e%2e/secret.txt", "/link.txt", "/_/packages/vue/package.json"):
                assert await get(site["site"] + path) == 404
            assert await get(f"{other['origin']}{site['base']}/") == 404
            assert [(seen["path"], seen["site"]) for seen in site.record.requests[:2]] == [
                ("/", "main"),
                ("/echo", "cross"),
            ]
            assert other.record.requests == []
            hosts = {site["host"], site["cross_host"], other["host"]}
            assert len(hosts) == 3 and all(host.startswith("127.") for host in hosts)

    with Nursery() as nursery:
        asyncio.run(visit(nursery))
