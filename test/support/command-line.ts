import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished, vi } from "vitest";
import { packageFile } from "../../driver/package-root.ts";

export const CLI = packageFile("dist/cli.js");

/** Starts a process and gathers what it prints. `ended` adds its exit code. */
export function start(command, args, { cwd, env } = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, FORCE_COLOR: undefined, ...env } });
  onTestFinished(() => void child.kill());
  const printed = { stdout: "", stderr: "" };
  for (const name in printed) child[name].setEncoding("utf8").on("data", (text) => (printed[name] += text));
  return {
    child,
    ended: once(child, "close").then(([code]) => ({ code, ...printed })),
    /** Waits for a match on stderr. */
    says: (pattern) => vi.waitUntil(() => printed.stderr.match(pattern), 50_000),
  };
}

export const startFlashover = (args, options) => start(process.execPath, [CLI, ...args], options);

export function flashover(args, { input, ...options } = {}) {
  const { child, ended } = startFlashover(args, options);
  child.stdin.end(input);
  return ended;
}

/** Pastes into a shell the replay command that a failed job printed. */
export function replayFrom(message, options) {
  const command = /^ +replay +(.+)$/m.exec(message)?.[1];
  if (!command) throw new Error(`There is no replay command in: ${message}`);
  return start("sh", ["-c", command], options).ended;
}
