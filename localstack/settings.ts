import { homedir } from "node:os";
import { join } from "node:path";

export const ADDRESS = "127.0.0.1:4566";
export const ENDPOINT = `http://${ADDRESS}`;

/** Per user and outside the checkout, so that every clone starts and stops the same instance. */
export const CACHE_FOLDER = join(
  process.env.XDG_CACHE_HOME || join(homedir(), ".cache"),
  "flashover-localstack",
);

/** What the AWS SDK and CDK need to reach LocalStack and nothing else. */
export const CLIENT_VARIABLES = {
  AWS_ENDPOINT_URL: ENDPOINT,
  AWS_REGION: "us-east-1",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
  AWS_EC2_METADATA_DISABLED: "true",
};

/** LocalStack's settings in either mode: the services that a deployment needs, and no calls home. */
export const SERVER_VARIABLES = {
  SERVICES: "s3,lambda,cloudformation,iam,sts,ssm,kms,logs,sqs,cloudwatch",
  LOCALSTACK_HOST: ADDRESS,
  DISABLE_EVENTS: "1",
  SKIP_SSL_CERT_DOWNLOAD: "1",
  API_ENDPOINT: `${ENDPOINT}/_none`,
};
