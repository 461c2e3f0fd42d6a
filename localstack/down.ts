// `npm run localstack:down`
import { stopLocalStack } from "./instance.ts";

console.error(
  stopLocalStack() ? "LocalStack has stopped." : "`npm run localstack:up` has no LocalStack running.",
);
