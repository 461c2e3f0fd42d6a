// `npm run localstack:down`
import { stopLocalStack } from "./instance.ts";

const stopped = await stopLocalStack();
console.error(stopped ? "LocalStack has stopped." : "No LocalStack started by `localstack:up` is running.");
