"""Starting engines and workers so that they are sealed off from the user's settings and cannot outlive the harness."""

import asyncio
import contextlib
import errno
import itertools
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil

from harness.processes import reaper
from harness.processes.interrupts import one_interrupt
from harness.processes.sealing import sealed_environment

MIN_FREE_BYTES = 16 << 20
_KEPT_OUTPUT_BYTES = 2000


class Child(asyncio.SubprocessProtocol):
    """A process in a group of its own, with a private directory."""

    def __init__(self, nursery: Nursery, directory: Path) -> None:
        self.directory = directory
        self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._nursery = nursery
        self._output = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport
        self.pid = transport.get_pid()
        self._nursery.tell(f"+{self.pid}")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._output = (self._output + data)[-_KEPT_OUTPUT_BYTES:]

    def process_exited(self) -> None:
        self.exited.set_result(self._transport.get_returncode() or 0)

    @property
    def last_output(self) -> str:
        return self._output.decode(errors="replace").strip()

    def alive(self) -> bool:
        """Asks the kernel, since the event loop hears of an exit a little later."""
        try:
            return not self.exited.done() and not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return False

    def tree(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.NoSuchProcess):
            root = psutil.Process(self.pid)
            return [root, *root.children(recursive=True)]
        return []

    async def kill(self, *, daemons: bool = False) -> None:
        reaper.kill_group(self.pid)
        if daemons:
            reaper.kill_marked(str(self.directory))
        await asyncio.wait([self.exited])
        self._nursery.tell(f"-{self.pid}")
        self._transport.close()
        await asyncio.to_thread(shutil.rmtree, self.directory, ignore_errors=True)


class Nursery:
    """Owns every process and temporary file of one command."""

    def __enter__(self) -> Self:
        self.directory = Path(tempfile.gettempdir(), f"hbench-{secrets.token_urlsafe(6)}")
        self._numbers = itertools.count()
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", reaper.__file__, self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        with contextlib.ExitStack() as stack:
            stack.enter_context(one_interrupt())
            stack.callback(self._reaper.communicate)
            self.directory.mkdir(0o700)  # only now, so that no kill can leave it behind
            self._clean_up = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._clean_up.close()

    def require_space(self) -> None:
        """An engine that cannot write its profile fails in ways that look like its own."""
        if shutil.disk_usage(self.directory).free < MIN_FREE_BYTES:
            why = f"{os.strerror(errno.ENOSPC)}: engines need {MIN_FREE_BYTES >> 20} MiB there, or another TMPDIR"
            raise OSError(errno.ENOSPC, why, str(self.directory.parent))

    def tell(self, line: str) -> None:
        if self._reaper.stdin and not self._reaper.stdin.closed:
            self._reaper.stdin.write(f"{line}\n".encode())

    def without_paths(self, text: str) -> str:
        return re.sub(re.escape(str(self.directory)) + r"(/\d+)?", "<ephemeral>", text)

    def new_directory(self) -> Path:
        self.require_space()
        directory = self.directory / str(next(self._numbers))
        directory.mkdir()
        return directory

    async def spawn(
        self,
        command: Sequence[str],
        directory: Path,
        environment: Mapping[str, str],
        cwd: Path | None = None,
        pass_fds: Sequence[int] = (),
    ) -> Child:
        _, child = await asyncio.get_running_loop().subprocess_exec(
            lambda: Child(self, directory),
            *command,
            cwd=cwd or directory,
            env={**sealed_environment(directory), **environment, reaper.MARK: f"{directory}/"},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=pass_fds,
        )
        return child
