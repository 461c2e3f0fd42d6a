import { Context } from "flashover";
import { expect, test } from "vitest";
import { replayFrom } from "../support/command-line.ts";

test("a task whose shuffle is too large to keep replays while its context is open, and is refused after", async () => {
  const sc = new Context({ parallelism: 1, maxTaskAttempts: 1 });
  const megabytes = sc.range(0, 260, 1, 2).map(() => new Uint8Array(1e6));
  const { message } = await megabytes
    .repartition(1)
    .foreach(() => null.field)
    .catch((error) => error);
  const whileOpen = await replayFrom(message);
  await sc.stop();
  expect(whileOpen).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Cannot read properties of null"),
  });
  expect(await replayFrom(message)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("260 MB of scratch"),
  });
});
