// Runs agent-browser's commands against the one daemon of this worker.
import { execFile } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { findNativeBinary, nativeTarget } from "agent-browser/scripts/native.js";

// The package's Node shim only spawns this binary, and costs far more than a command does.
const BINARY = findNativeBinary(join(import.meta.dirname, "node_modules/agent-browser"), nativeTarget());

const execute = promisify(execFile);
const SESSION = "bench";
const SOCKETS = join(tmpdir(), "ab");
const OPTIONS = {
  env: { ...process.env, AGENT_BROWSER_SOCKET_DIR: SOCKETS, AGENT_BROWSER_SESSION: SESSION },
  cwd: tmpdir(),
  maxBuffer: Infinity,
};

const running = new Map();

export const busy = () => running.size > 0;
export const idle = () => Promise.allSettled(running.values());

function unwrap({ success, error, data, result }) {
  if (!success) throw new Error(error);
  return data ?? result;
}

/** A command's data. A batch has none, and gives the list of its commands' answers. */
export async function ask({ flags, closed }, args, input) {
  // A wait that outlived its attempt would take the daemon back to the old address.
  if (closed) throw new Error("The attempt is over.");
  const execution = execute(BINARY, ["--json", ...flags, ...args.map(String)], OPTIONS);
  running.set(execution.child, execution);
  execution.child.stdin.on("error", () => {}).end(input); // a command that fails early does not read its input
  const { stdout, message } = await execution.catch((error) => error);
  running.delete(execution.child);
  if (!stdout) throw new Error(message);
  const answer = JSON.parse(stdout);
  return Array.isArray(answer) ? answer : unwrap(answer);
}

export const run = (session, ...args) => ask(session, args);

// Commands that arrive as JSON take one process between them, and none of their text is mistaken for a global flag.
export async function batch(session, ...commands) {
  const input = JSON.stringify(commands.map((command) => command.map(String)));
  return (await ask(session, ["batch", "--bail"], input)).map(unwrap);
}

// The `close` command would queue behind a command that hangs, and fails once the engine is dead.
export function stop() {
  for (const child of running.keys()) child.kill("SIGKILL");
  running.clear();
  try {
    process.kill(Number(readFileSync(join(SOCKETS, `${SESSION}.pid`), "utf8")) || NaN, "SIGKILL");
  } catch {
    // no daemon is running
  }
  rmSync(SOCKETS, { recursive: true, force: true });
}

process.on("exit", stop);
