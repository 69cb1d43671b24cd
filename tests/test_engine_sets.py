import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness.engines.catalogue import ROSTER
from tests.support import until

PROGRAM = b"#!/bin/sh\necho 7.7.7\n"
SHA256 = hashlib.sha256(PROGRAM).hexdigest()


def tar_of(name):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        member = tarfile.TarInfo(name)
        member.size = len(PROGRAM)
        tar.addfile(member, io.BytesIO(PROGRAM))
    return archive.getvalue()


def zip_of(name):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr(name, PROGRAM)
        files.writestr("LICENSE", "")
    return archive.getvalue()


@pytest.fixture
def serve():
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, length = answers.get(self.path, (b"", 0))
            self.send_response(200 if self.path in answers else 404)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    def offer(path, body, length=None):
        answers[path] = body, length or len(body)
        return f"http://127.0.0.1:{server.server_port}{path}"

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield offer
        server.shutdown()


def listed(place, options=""):
    return {entry["name"]: entry for entry in json.loads(place.hbench(f"engines list --json {options}"))}


@pytest.mark.parametrize("name", ROSTER)
@pytest.mark.parametrize("pack", [tar_of, zip_of, lambda _: PROGRAM])
def test_an_engine_is_added_from_a_url(place, serve, name, pack):
    place.hbench(f"engines add {name} --url {serve('/release', pack(f'dist/{name}'))} --sha256 {SHA256.upper()}")
    entry = listed(place)[name]
    assert (entry["installed"], entry["version"], entry["sha256"]) == (True, "7.7.7", SHA256)


@pytest.mark.parametrize(("name", "known"), [("chrome", "151.0.7922.47"), ("moli", "1.1.28"), ("obscura", "0.1.11")])
def test_a_release_is_checked_when_its_checksum_is_known_and_recorded_otherwise(place, serve, monkeypatch, name, known):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    serve(f"/{known}", tar_of(name))
    monkeypatch.setenv(f"HBENCH_{name.upper()}_RELEASES", serve("/9.9", tar_of(name)).replace("/9.9", "/{version}"))
    assert "the checksum is wrong" in place.hbench(f"engines add {name} --version {known}", 2)
    place.hbench(f"engines add {name} --version 9.9")
    assert listed(place)[name]["sha256"] == SHA256


@pytest.mark.parametrize(
    ("body", "length", "options", "words"),
    [
        (PROGRAM, 5000, "", "could not download all of"),
        (tar_of("moli")[:60], None, "", "nor a whole and safe"),
        (PROGRAM, None, "--sha256 " + "0" * 64, "the checksum is wrong"),
        (tar_of("../../../../moli"), None, "", "escapes its folder"),
        (zip_of("../moli"), None, "", "escapes its folder"),
        (b"<html>Sign in</html>", None, "", "not a program"),
    ],
    # An archive holds the time, and every pytest worker must collect the same ids.
    ids=lambda value: "content" if isinstance(value, bytes) else None,
)
def test_a_bad_download_leaves_the_set_as_it_was(place, serve, body, length, options, words):
    place.stand_in("moli")

    def files():
        return {path: path.read_bytes() for path in place.root.rglob("*") if path.is_file()}

    before = files()
    assert words in place.hbench(f"engines add moli --url {serve('/bad', body, length)} {options}", 2)
    assert files() == before


def test_a_new_set_copies_the_active_one_and_activation_moves_the_links(place, serve):
    place.stand_in("obscura")
    first = place.stand_in("moli")
    place.hbench(f"engines add moli --url {serve('/moli', PROGRAM)} --set next")
    link = place.root / "build_artifacts/moli/bin/moli"
    assert link.resolve() == first and listed(place, "--set next")["obscura"]["installed"]
    place.hbench("engines use next")
    assert link.read_bytes() == PROGRAM and listed(place)["moli"]["set"] == "next"


def test_the_published_set_uses_binaries_placed_by_hand_and_checks_them(place):
    assert listed(place, "--set published")["moli"]["version"] == "0.1.1"
    placed = place.write("build_artifacts/moli/bin/moli", PROGRAM)
    place.hbench("engines use published")
    assert placed.read_bytes() == PROGRAM
    assert "pinned  0.1.1  sha256 74e08f8d3eb6" in place.hbench("run --engines moli --subset l1.raw_cdp", 2)


def test_an_unknown_engine_needs_only_its_launch_arguments(place):
    binary = place.write("bin/new", PROGRAM)
    binary.chmod(0o755)
    assert "--launch" in place.hbench(f"engines add new --binary '{binary}'", 2)
    assert "{port}" in place.hbench(f"engines add new --binary '{binary}' --launch serve", 2)
    place.stand_in("new")
    assert "answers as StandIn/1.0" in place.hbench("doctor --engines new")


def test_a_kill_while_a_binary_is_asked_its_version_leaves_nothing(place):
    binary = place.write("slow", f"#!/bin/sh\ntouch '{place.root}/asked'\nexec sleep 60\n")
    binary.chmod(0o755)
    with place.spawn("harness", "engines", "add", "lightpanda", "--binary", str(binary)) as adding:
        until((place.root / "asked").exists)
        adding.kill()
    until(lambda: not place.leftovers(), 15)
    assert not (place.root / "build_artifacts/sets").exists()
