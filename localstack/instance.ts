import { setTimeout as sleep } from "node:timers/promises";
import { dockerServer, hasDockerEngine } from "./docker-server.ts";
import { hostServer } from "./host-server.ts";
import type { Server } from "./server.ts";
import { ADDRESS, ENDPOINT } from "./settings.ts";

const START_TIMEOUT_MS = 180_000;

/** Resolves once LocalStack answers: to true if this call started it, and false if it was running. */
export async function startLocalStack(): Promise<boolean> {
  if (await answers()) return false;
  const running = runningServer();
  const server = running ?? launch();
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await answers())) {
    if (!server.isRunning() || Date.now() > deadline) {
      throw new Error(`LocalStack did not start on ${ADDRESS}. Is the port taken? See ${server.logHint}`);
    }
    await sleep(250);
  }
  return running === undefined;
}

/** Resolves once the port is free, or to false if there was nothing of ours to stop. */
export async function stopLocalStack(): Promise<boolean> {
  const server = runningServer();
  await server?.stop();
  return server !== undefined;
}

function runningServer(): Server | undefined {
  return [hostServer, dockerServer].find((server) => server.isRunning());
}

function launch(): Server {
  const inDocker = process.env.FLASHOVER_LOCALSTACK !== "host" && hasDockerEngine();
  console.error(`Starting LocalStack on ${ADDRESS} ${inDocker ? "in Docker" : "as a host process"}`);
  const server = inDocker ? dockerServer : hostServer;
  server.start();
  return server;
}

async function answers(): Promise<boolean> {
  try {
    const response = await fetch(`${ENDPOINT}/_localstack/health`, { signal: AbortSignal.timeout(10_000) });
    return "services" in ((await response.json()) as object);
  } catch {
    return false;
  }
}
