import { existsSync } from "node:fs";
import { run, succeeds } from "./commands.ts";
import type { Server } from "./server.ts";
import { ADDRESS, SERVER_VARIABLES } from "./settings.ts";

const IMAGE = "localstack/localstack:4.14.0"; // The last that needs no auth token.
const CONTAINER = "flashover-localstack";
const SOCKET = "/var/run/docker.sock"; // LocalStack starts each function's container through it.

export function hasDockerEngine(): boolean {
  return existsSync(SOCKET) && succeeds("docker", ["info"]);
}

/** LocalStack's own image, with functions in containers of AWS's Node image. */
export const dockerServer: Server = {
  logHint: `docker logs ${CONTAINER}`,

  start() {
    // The stack asks for arm64, which an x86 engine cannot run. The function's code is the same on both.
    const variables = { ...SERVER_VARIABLES, LAMBDA_IGNORE_ARCHITECTURE: "1" };
    succeeds("docker", ["rm", CONTAINER]); // One that crashed keeps the name, and its log, until now.
    run("docker", [
      "run",
      "--detach",
      `--name=${CONTAINER}`,
      `--publish=${ADDRESS}:4566`,
      `--volume=${SOCKET}:${SOCKET}`,
      ...Object.entries(variables).map(([name, value]) => `--env=${name}=${value}`),
      IMAGE,
    ]);
  },

  isRunning: () =>
    hasDockerEngine() && run("docker", ["ps", "--quiet", `--filter=name=^${CONTAINER}$`]) !== "",

  async stop() {
    // Given time to shut down, LocalStack removes its functions' containers.
    run("docker", ["stop", "-t", "60", CONTAINER]);
    run("docker", ["rm", "--volumes", CONTAINER]);
  },
};
