// `npm run localstack:up`. Only the variables go to stdout, so that a shell can `eval` it.
import { deployStack } from "./deploy.ts";
import { startLocalStack } from "./instance.ts";
import { CLIENT_VARIABLES } from "./settings.ts";

try {
  await startLocalStack();
  deployStack(process.argv.slice(2));
  console.error("LocalStack is ready. To run jobs on it:\n");
  // A profile would win over these credentials, and a service's own endpoint over this one.
  console.log("unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL_LAMBDA");
  for (const [name, value] of Object.entries({ ...CLIENT_VARIABLES, FLASHOVER_BACKEND: "lambda" })) {
    console.log(`export ${name}=${value}`);
  }
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
