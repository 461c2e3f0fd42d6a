import { spawnSync, type SpawnSyncOptions } from "node:child_process";

/** Runs a command to its end and returns what it printed. If it fails, the error carries its output. */
export function run(command: string, args: string[], options: SpawnSyncOptions = {}): string {
  const { error, status, stdout, stderr } = spawnSync(command, args, { ...options, encoding: "utf8" });
  if (status !== 0) {
    throw new Error(`${[command, ...args].join(" ")} failed:\n${error?.message ?? stdout + stderr}`);
  }
  return stdout;
}

export function succeeds(command: string, args: string[]): boolean {
  return spawnSync(command, args, { stdio: "ignore" }).status === 0;
}
