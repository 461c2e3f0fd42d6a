import { Context } from "flashover";
import { onTestFinished, vi } from "vitest";
import { type FakeAwsOptions, startFakeAws } from "./fake-aws/fake-aws.ts";

/** Starts a fake AWS for this test alone, and points this process at it. */
export async function useFakeAws(options?: FakeAwsOptions) {
  const aws = await startFakeAws(options);
  for (const [name, value] of Object.entries(aws.env)) vi.stubEnv(name, value);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await aws.stop();
  });
  return aws;
}

/** A context on that fake, with the tasks that have ended so far. It stops with the test. */
export function useLambdaContext(options = {}) {
  const sc = new Context({ backend: "lambda", speculation: false, ...options });
  const tasks = [];
  sc.on("taskEnd", (event) => tasks.push(event));
  onTestFinished(() => sc.stop());
  return { sc, tasks };
}

/** Why each attempt that counts as a failure did fail. */
export const failures = (tasks) =>
  tasks.filter(({ outcome }) => outcome === "failed").map(({ error }) => error.message);
