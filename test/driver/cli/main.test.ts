import { expect, test } from "vitest";
import { flashover } from "../../support/command-line.ts";
import { folderWith } from "../../support/temp-folder.ts";

test("--help lists every command and the exit codes", async () => {
  const { code, stdout } = await flashover(["--help"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/ run .* shell .* ui .* replay .* doctor .*Exit codes/s);
});

test.each([
  [[], "Usage:"],
  [["rnu"], "Did you mean run?"],
  [["run", "missing.ts"], "no program at missing.ts"],
  [["run", "notes.txt", "--backend", "cloud"], "local, lambda"],
  [["ui", "notes.txt", "--port", "http"], "A port is a number"],
  [["ui", "notes.txt"], "not a flashover event log"],
  [["ui", "."], "holds no event logs"],
  [["replay", "notes.txt"], "not a task that flashover saved"],
  [["replay", "gone.task"], "kept for 7 days"],
])("%j exits with 2 and says why", async (args, reason) => {
  const cwd = folderWith({ "notes.txt": "These are somebody's notes, and nothing more.\n" });
  expect(await flashover(args, { cwd })).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining(reason),
  });
});

test("doctor exits with 1 when AWS cannot be reached", async () => {
  const { code, stdout } = await flashover(["doctor"]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: expect.stringContaining("FAIL") });
});
