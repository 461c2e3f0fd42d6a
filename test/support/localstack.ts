import { deployStack } from "../../localstack/deploy.ts";
import { hostServer } from "../../localstack/host-server.ts";
import { startLocalStack, stopLocalStack } from "../../localstack/instance.ts";
import { CACHE_FOLDER } from "../../localstack/settings.ts";

/** Deploys the source under test. LocalStack is stopped afterwards only if it was started here. */
export default async function setUp(project) {
  const started = await startLocalStack();
  project.provide("localStackHostFolder", hostServer.isRunning() ? CACHE_FOLDER : undefined);
  const tearDown = async () => {
    if (started) await stopLocalStack();
  };
  try {
    deployStack();
  } catch (error) {
    await tearDown();
    throw error;
  }
  return tearDown;
}
