// The worker loop of every Node adapter. docs/adding-a-driver.md describes the channel.
// An adapter exports `connect`, `close`, `operations` and, if its driver exposes the engine's codes, `errorCode`.
import { Socket } from "node:net";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const CLOSE_LIMIT_MS = 1800;

const { connect, close, operations, errorCode } = await import(pathToFileURL(resolve(process.argv[2])));
const channel = new Socket({ fd: Number(process.env.HBENCH_CHANNEL) });
const send = (message) => channel.write(`${JSON.stringify(message)}\n`);

let session = {};

// Drivers wait without limit for a hung engine to acknowledge a close.
async function giveUp() {
  await setTimeout(CLOSE_LIMIT_MS);
  throw new Error("The engine did not answer while the driver was closing.");
}

async function perform(op, args) {
  if (op === "connect") return connect((session = {}), args);
  if (op === "close") return Promise.race([close(session), giveUp()]);
  return operations[op](session, args);
}

// A driver rejects its internal promises when an engine goes away; the pending operation reports that.
process.on("unhandledRejection", (error) => console.error(error));

createInterface({ input: channel })
  .on("line", async (line) => {
    const { id, op, args } = JSON.parse(line);
    try {
      send({ id, value: (await perform(op, args)) ?? null });
    } catch (error) {
      send({ id, error: { message: String(error?.message ?? error), code: errorCode?.(error) ?? null } });
    }
  })
  .on("close", () => process.exit());

send({ id: 0, value: Object.keys(operations) });
