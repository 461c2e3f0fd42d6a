import { deployStack } from "../../localstack/deploy.ts";
import { startLocalStack, stopLocalStack } from "../../localstack/instance.ts";

/** Deploys the source under test. LocalStack is stopped afterwards only if it was started here. */
export default async function setUp() {
  const started = await startLocalStack();
  const tearDown = () => void (started && stopLocalStack());
  try {
    deployStack();
  } catch (error) {
    tearDown();
    throw error;
  }
  return tearDown;
}
