import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const PREFIX = "flashover-lambda-";

/**
 * Names a folder for this process alone, since emulators run many environments on one disk.
 * Lambda keeps its disk when it restarts a crashed process, so the folders of dead ones are removed.
 */
export function claimTempFolder(): string {
  for (const name of readdirSync(tmpdir())) {
    if (name.startsWith(PREFIX) && hasExited(Number(name.slice(PREFIX.length)))) remove(join(tmpdir(), name));
  }
  return join(tmpdir(), PREFIX + process.pid);
}

export function emptyFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(folder)) remove(join(folder, name));
}

const remove = (path: string) => rmSync(path, { recursive: true, force: true });

function hasExited(pid: number): boolean {
  try {
    process.kill(pid, 0); // Signal 0 only asks.
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
