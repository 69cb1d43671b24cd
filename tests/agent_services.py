"""Kernel, Braintrust and a model provider, on loopback, for their real SDKs to talk to."""

import asyncio
import base64
import io
import json
import re
import threading
import zipfile
from collections import Counter

from aiohttp import web

KEYS = {
    name: f"made-up-{name.lower()}"
    for name in (
        *("KERNEL_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "BRAINTRUST_API_KEY"),
        *("PURELY_MAIL_API_KEY", "CLAWBENCH_JUDGE_API_KEY"),
    )
}
BROWSER_TOKEN = "made-up.browser.token"
WRONG = {"reward": 0.0, "intercepted": 1.0, "judge_match": 0.0}
RIGHT = {"reward": 1.0, "intercepted": 1.0, "judge_match": 1.0}


class Services:
    """A trial's fate is the next word in `fates[task]`. No command is run: each is answered as that fate has it."""

    def __init__(self):
        self.browsers, self.proxies, self.lookups, self.logged, self.asked = {}, [], [], [], []
        self.fates, self.tries, self.registry = {}, Counter(), {}
        self.refused_creates = []
        self.model = lambda request: "Done."
        self.uploads_fail = False

    def __enter__(self):
        app = web.Application(client_max_size=1 << 26)
        app.add_routes(
            [
                web.post("/browsers", self._create),
                web.get("/browsers", self._list),
                web.delete("/browsers/{id}", self._delete),
                web.route("*", "/browsers/{id}/{call:.+}", self._in_browser),
                web.get("/hypeman/{id}", self._connect),
                web.route("*", "/proxies", self._proxy),
                web.post("/config-registry/lookup", self._lookup),
                web.post("/v1/responses", self._respond),
                web.route("*", "/braintrust/{call:.+}", self._braintrust),
            ]
        )
        self._loop, self._runner = asyncio.new_event_loop(), web.AppRunner(app, handler_cancellation=True)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def environment(self):
        return KEYS | {
            "KERNEL_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "BRAINTRUST_APP_URL": f"{self.url}/braintrust",
            "CLAWBENCH_JUDGE_BASE_URL": self.url,
            "PURELY_MAIL_DOMAIN": "mail.example",
        }

    @property
    def alive(self):
        return [name for name, browser in list(self.browsers.items()) if not browser.get("deleted")]

    async def _create(self, request):
        refusal = self.refused_creates.pop() if self.refused_creates else None
        if refusal != "busy":
            name = f"browser{len(self.browsers)}"
            self.browsers[name] = {"request": await request.json(), "commands": [], "fate": None}
        if refusal:  # any other: the browser is made, and the answer is lost
            return web.json_response({"message": refusal}, status=429 if refusal == "busy" else 504)
        socket = f"{self.url.replace('http', 'ws')}/hypeman/{name}"
        addresses = {"cdp_ws_url": f"{socket}?jwt={BROWSER_TOKEN}", "webdriver_ws_url": socket}
        return web.json_response({"session_id": name, "base_url": f"{self.url}/browsers/{name}", **addresses})

    async def _list(self, request):
        wanted = {key[5:-1]: value for key, value in request.query.items() if key.startswith("tags[")}
        tags = {name: self.browsers[name]["request"].get("tags", {}) for name in self.alive}
        found = [{"session_id": name, "tags": own} for name, own in tags.items() if wanted.items() <= own.items()]
        return web.json_response(found)

    async def _delete(self, request):
        self.browsers[request.match_info["id"]]["deleted"] = True
        return web.Response(status=204)

    async def _connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.browsers[request.match_info["id"]]["kept awake"] = True
        async for _ in socket:
            pass
        return socket

    async def _in_browser(self, request):
        name, call = request.match_info["id"], request.match_info["call"]
        if call == "process/exec":
            status, output = await self._execute(self.browsers[name], (await request.json())["args"][-1])
            return web.json_response({"exit_code": status, "stdout_b64": base64.b64encode(output.encode()).decode()})
        if call == "fs/download_dir_zip":
            with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
                for path, text in self._files(name, request.query["path"]).items():
                    archive.writestr(path, text)
            return web.Response(body=content.getvalue())
        await request.read()
        return web.json_response({"process_id": "1"})

    async def _execute(self, browser, command):
        browser["commands"].append(command)
        if command.endswith("config --format json"):
            task = browser["task"] = re.search(r"-p (v2-\d+)", command)[1]
            browser["fate"] = [*self.fates.get(task, [])[self.tries[task] :], "right"][0]
            self.tries[task] += 1
            return 0, "{}"
        fate = browser["fate"]
        if command.endswith(" build") and fate == "build hangs":
            browser["working"] = True
            await asyncio.Event().wait()
        if command.endswith(" build") and fate == "build fails":
            return 1, "429 Too Many Requests"
        if "@openai/codex" in command and fate == "install fails":
            return 1, "npm error: the tarball is corrupt"
        if "CODEX_RUNTIME_ID" in command:
            return 0, "CODEX_RUNTIME_ID 0 0"
        if "codex exec" in command or "| claude " in command:
            browser["working"] = True
            if fate == "hangs":
                await asyncio.Event().wait()
            if fate in ("rate limit", "bad key", "wrong, then rate limit"):
                return 1, f"Incorrect API key provided: {KEYS['OPENAI_API_KEY']}" if fate == "bad key" else "rate limit"
        if "command -v codex" in command and "@openai/codex" not in command:  # is it installed already?
            return 1, ""
        return 0, "/" if command.endswith(" pwd") else ""

    def _files(self, name, folder):
        fate = self.browsers[name]["fate"]
        if folder.endswith("verifier"):
            rewards = {"right": RIGHT, "other browser": RIGHT, "no judge": {"reward": 0.0, "intercepted": 1.0}}
            idle = WRONG if fate.startswith("wrong") else {"reward": 0.0, "intercepted": 0.0}
            return {"reward.json": json.dumps(rewards.get(fate, idle))}
        if not (folder.endswith("agent") and self.browsers[name].get("working")):
            return {}
        arguments = json.dumps({"session_id": "another" if fate == "other browser" else name, "code": "return 1"})
        tool = "mcp__kernel__execute_playwright_code"
        leak = f"{KEYS['KERNEL_API_KEY']} wss://kernel.example/cdp?jwt={BROWSER_TOKEN}"
        items = [
            {"type": "function_call", "call_id": "1", "name": tool, "arguments": arguments},
            {"type": "function_call_output", "call_id": "1", "output": leak},
        ]
        events = [{"type": "session_meta", "payload": {"id": name}}]
        events += [{"type": "response_item", "payload": item} for item in items]
        return {"sessions/2031/01/01/rollout-1.jsonl": "\n".join(map(json.dumps, events))}

    async def _proxy(self, request):
        if request.method == "GET":
            return web.json_response([each for each in self.proxies if each["name"] == request.query["name"]])
        self.proxies.append(await request.json() | {"id": f"proxy{len(self.proxies)}"})
        return web.json_response(self.proxies[-1])

    async def _lookup(self, request):
        self.lookups.append(url := (await request.json())["url"])
        return web.json_response({"target": {}, "working_configurations": [], **self.registry.get(url, {})})

    async def _respond(self, request):
        """`model` gives text, a tool's name with its arguments, or an HTTP status."""
        self.asked.append(body := await request.json())
        answer, number = self.model(body), str(len(self.asked))
        if isinstance(answer, int):
            error = {"error": {"message": f"Refused {request.headers['Authorization']}"}}
            return web.json_response(error, status=answer, headers={"x-should-retry": "false"})
        if isinstance(answer, str):
            content = [{"type": "output_text", "text": answer, "annotations": []}]
            item = {"type": "message", "role": "assistant", "status": "completed", "content": content}
        else:
            item = {"type": "function_call", "call_id": number, "name": answer[0], "arguments": json.dumps(answer[1])}
        usage = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
        reply = {"id": number, "object": "response", "created_at": 1.9e9, "model": body["model"], "usage": usage}
        return web.json_response(reply | {"status": "completed", "output": [item | {"id": number}]})

    async def _braintrust(self, request):
        call = request.match_info["call"]
        if call == "api/apikey/login":
            return web.json_response({"org_info": [{"id": "1", "name": "org", "api_url": f"{self.url}/braintrust"}]})
        if call in ("v1/project", "v1/experiment"):
            asked = await request.json()
            return web.json_response(asked | {"id": asked["name"]})
        if call == "logs3":
            if self.uploads_fail:
                return web.Response(status=403, text=f"Refused {request.headers['Authorization']}")
            self.logged += json.loads(await request.read())["rows"]
        return web.json_response({})
