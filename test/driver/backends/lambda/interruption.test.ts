import { fork } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { startFakeAws } from "../../../support/fake-aws/fake-aws.ts";

test.concurrent.for([
  ["Ctrl-C", (driver) => driver.kill("SIGINT")],
  ["process.exit", (driver) => driver.send("exit")],
  ["an uncaught failure", (driver) => driver.send("fail"), /^count at .*: No files found/m],
])(
  "%s launches nothing more, ends endless loops, commits nothing and empties scratch",
  async ([, interrupt, report], { onTestFinished }) => {
    const aws = await startFakeAws({ parallelism: 2 });
    const output = aws.s3.createBucket("output");
    const env = { ...process.env, ...aws.env };
    const driver = fork(new URL("fixtures/endless-save.mjs", import.meta.url), {
      env,
      execArgv: [],
      silent: true,
    });
    onTestFinished(() => (driver.kill("SIGKILL"), aws.stop()));
    await vi.waitUntil(() => aws.lambda.running === 2, 30_000);

    const stderr = text(driver.stderr);
    interrupt(driver);
    const [status] = await once(driver, "exit");
    await vi.waitUntil(() => aws.lambda.running === 0, 30_000);

    expect(status).not.toBe(0);
    if (report) expect(await stderr).toMatch(report);
    expect(aws.lambda.invocations.map(({ ending }) => ending)).toEqual(["returned", "returned"]);
    expect(output.keys().filter((key) => /part-|_SUCCESS/.test(key))).toEqual([]);
    expect(aws.scratch.keys()).toEqual([]);
  },
);
