import { spawn, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { installedNode, installedPython } from "./host-tools.ts";
import type { Server } from "./server.ts";
import { ADDRESS, CACHE_FOLDER, SERVER_VARIABLES } from "./settings.ts";

const MAIN_MODULE = "localstack.runtime.main";
const STATE_FOLDER = join(CACHE_FOLDER, "state");
const PID_FILE = join(STATE_FOLDER, "pid");
const LOG_FILE = join(CACHE_FOLDER, "localstack.log");

/** LocalStack as a Python process, with functions run by the plugin in executor/. */
export const hostServer: Server = {
  logHint: LOG_FILE,

  start() {
    const python = installedPython();
    const node = installedNode();
    const tempFolder = join(STATE_FOLDER, "tmp");
    const executorFolder = join(STATE_FOLDER, "executor");
    rmSync(STATE_FOLDER, { recursive: true, force: true });
    mkdirSync(tempFolder, { recursive: true });
    // A copy, so that the instance outlives this checkout.
    cpSync(new URL("executor", import.meta.url), executorFolder, { recursive: true });

    const log = openSync(LOG_FILE, "w");
    const server = spawn(python, ["-m", MAIN_MODULE], {
      cwd: STATE_FOLDER,
      detached: true,
      stdio: ["ignore", log, log],
      env: {
        ...SERVER_VARIABLES,
        // The default server, Twisted, would listen on every interface whatever GATEWAY_LISTEN says.
        GATEWAY_SERVER: "hypercorn",
        GATEWAY_LISTEN: ADDRESS,
        DNS_ADDRESS: "0",
        OVERRIDE_IN_DOCKER: "0",
        DOCKER_BRIDGE_IP: "127.0.0.1",
        AWS_EC2_METADATA_DISABLED: "true",
        LAMBDA_RUNTIME_EXECUTOR: "host",
        HOST_EXECUTOR_NODE: node,
        PYTHONPATH: executorFolder,
        PYTHONUNBUFFERED: "1",
        PATH: "/usr/bin:/bin",
        HOME: STATE_FOLDER,
        FILESYSTEM_ROOT: STATE_FOLDER,
        TMPDIR: tempFolder,
      },
    });
    server.unref();
    writeFileSync(PID_FILE, String(server.pid));
  },

  isRunning: () => runningPid() !== undefined,

  async stop() {
    const pid = runningPid();
    // The whole process group, functions included. There is nothing to save, and a polite stop is slow.
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
    while (runningPid() !== undefined) await sleep(50);
    rmSync(STATE_FOLDER, { recursive: true, force: true, maxRetries: 5 });
  },
};

function runningPid(): number | undefined {
  if (!existsSync(PID_FILE)) return undefined;
  const pid = readFileSync(PID_FILE, "utf8");
  // After a reboot the number may belong to another program.
  const { stdout: command } =
    process.platform === "linux"
      ? spawnSync("cat", [`/proc/${pid}/cmdline`]) // Slim images have no `ps`.
      : spawnSync("ps", ["-ww", "-p", pid, "-o", "command="]);
  return command.includes(MAIN_MODULE) ? Number(pid) : undefined;
}
