import { deployStack } from "../../localstack/deploy.ts";
import { startLocalStack, stopLocalStack } from "../../localstack/instance.ts";

/** Deploys the source under test. LocalStack is stopped afterwards only if it was started here. */
export default async function setUp() {
  const started = await startLocalStack();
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
