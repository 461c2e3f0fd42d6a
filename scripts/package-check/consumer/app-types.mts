import { Duration, Stack } from "aws-cdk-lib";
import { User } from "aws-cdk-lib/aws-iam";
import { Flashover } from "flashover/cdk";

const stack = new Stack();
const flashover = new Flashover(stack, "Flashover", { read: ["s3://logs"], timeout: Duration.minutes(5) });
flashover.grantDriver(new User(stack, "Analyst"));

// @ts-expect-error A timeout is a Duration.
export const misuse = () => new Flashover(stack, "Other", { timeout: 300 });
