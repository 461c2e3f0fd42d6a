// Plays the part of Lambda's Node runtime. host_executor.py sends one invocation per line of JSON
// over the socket whose descriptor is the first argument, and reads one reply per line.
import { existsSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const { env } = process;

async function loadHandler() {
  const [, file, name] = env._HANDLER.match(/^(.*)\.([^.]+)$/);
  const candidates = [".js", ".mjs", ".cjs"].map((extension) => join(env.LAMBDA_TASK_ROOT, file + extension));
  const module = await import(pathToFileURL(candidates.find(existsSync) ?? candidates[0]));
  return module[name] ?? module.default[name];
}

async function invoke({ requestId, functionArn, deadlineMs, event }) {
  const context = {
    awsRequestId: requestId,
    invokedFunctionArn: functionArn,
    functionName: env.AWS_LAMBDA_FUNCTION_NAME,
    functionVersion: env.AWS_LAMBDA_FUNCTION_VERSION,
    memoryLimitInMB: env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    logGroupName: env.AWS_LAMBDA_LOG_GROUP_NAME,
    logStreamName: env.AWS_LAMBDA_LOG_STREAM_NAME,
    getRemainingTimeInMillis: () => deadlineMs - Date.now(),
  };
  try {
    const result = await handler(JSON.parse(event), context);
    return { isError: false, body: JSON.stringify(result ?? null) };
  } catch (error) {
    const report = { errorType: error?.name, errorMessage: error?.message, trace: error?.stack?.split("\n") };
    return { isError: true, body: JSON.stringify(report) };
  }
}

const handler = await loadHandler();
const channel = new Socket({ fd: Number(process.argv[2]) });
for await (const line of createInterface({ input: channel })) {
  channel.write(`${JSON.stringify(await invoke(JSON.parse(line)))}\n`);
}
process.exit();
