import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { claimTempFolder, emptyFolder } from "../../../functions/lambda/temp-folder.ts";

test("a handler removes its own files and a dead handler's, and nobody else's", () => {
  const disk = mkdtempSync(join(tmpdir(), "disk-"));
  vi.stubEnv("TMPDIR", disk);
  onTestFinished(() => (vi.unstubAllEnvs(), rmSync(disk, { recursive: true })));
  const [dead, neighbour, own] = [spawnSync(process.execPath, ["-v"]).pid, process.ppid, process.pid].map(
    (pid) => `flashover-lambda-${pid}`,
  );
  for (const name of [dead, neighbour, own, "photos"]) {
    mkdirSync(join(disk, name));
    writeFileSync(join(disk, name, "file"), "");
  }

  emptyFolder(claimTempFolder());
  expect(new Set(readdirSync(disk, { recursive: true }))).toEqual(
    new Set([own, neighbour, join(neighbour, "file"), "photos", join("photos", "file")]),
  );
});
