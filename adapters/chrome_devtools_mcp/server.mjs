// A stdio server is bound to one address and never drops its connection, so the server runs inside the worker:
// its code stays loaded, and each attempt gets an instance and a connection of its own.
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { McpServer } from "chrome-devtools-mcp";
import { BrowserManager } from "chrome-devtools-mcp/out/Default/gen/src/BrowserManager.js";
import { ServerConfig } from "chrome-devtools-mcp/out/Default/gen/src/config/ServerConfig.js";

export const TIMEOUT_MS = 600_000;

const OPTIONS = {
  categoryNetworkMocks: true,
  experimentalStructuredContent: true,
  experimentalVision: true, // click_at
  filesystemRoot: ["/"], // files to upload lie outside the worker's directory
  performanceCrux: false,
  usageStatistics: false,
};

export async function serve(wsEndpoint) {
  const cliArgs = { ...OPTIONS, wsEndpoint };
  const config = ServerConfig.create({ cliArgs, fileArgs: {}, suppressUsageStatisticsNotice: true });
  const server = await McpServer.from(config, { browserManager: new BrowserManager(config) });
  const client = new Client({ name: "headless-bench", version: "1" });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(far), client.connect(near)]);

  async function call(name, args = {}, signal = undefined) {
    const result = await client.callTool({ name, arguments: args }, { timeout: TIMEOUT_MS, signal });
    const text = result.content.map((part) => part.text ?? "").join("");
    if (result.isError) throw new Error(result.structuredContent?.errorMessage ?? text);
    return { ...result.structuredContent, text, image: result.content.find(({ type }) => type === "image")?.data };
  }

  return { call, stop: () => server.close() };
}
