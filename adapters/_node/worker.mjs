// The worker loop of every Node adapter. docs/adding-a-driver.md describes the channel.
import { Socket } from "node:net";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const { connect, close, operations } = await import(pathToFileURL(resolve(process.argv[2])));
const channel = new Socket({ fd: Number(process.env.HBENCH_CHANNEL) });
const send = (message) => channel.write(`${JSON.stringify(message)}\n`);

let session = {};

async function perform(op, args) {
  if (op === "connect") return connect((session = {}), args);
  if (op === "close") return close(session);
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
      send({ id, error: { message: String(error?.message ?? error), code: error?.code ?? null } });
    }
  })
  .on("close", () => process.exit());

send({ id: 0, value: Object.keys(operations) });
