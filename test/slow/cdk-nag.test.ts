import { Stack } from "aws-cdk-lib";
import { Vpc } from "aws-cdk-lib/aws-ec2";
import { Key } from "aws-cdk-lib/aws-kms";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { AwsSolutionsChecks } from "cdk-nag";
import { Flashover } from "flashover/cdk";
import { expect, test } from "vitest";
import { FlashoverStack } from "../../cdk/flashover-stack.ts";
import { testApp } from "../cdk/test-app.ts";

function violations(app) {
  const report = new AwsSolutionsChecks(app).validateScope(app);
  return report.violations.flatMap(({ ruleName, violatingResources }) =>
    violatingResources.map(({ constructPath }) => `${constructPath}: ${ruleName}`),
  );
}

test("the default stack passes cdk-nag", () => {
  const app = testApp();
  new FlashoverStack(app);
  expect(violations(app)).toEqual([]);
});

test("in a company's app the construct passes, and excuses nothing beyond itself", () => {
  const app = testApp();
  const stack = new Stack(app, "Company");
  new Flashover(stack, "Flashover", {
    read: ["s3://logs/web"],
    write: ["s3://results"],
    encryptionKey: new Key(stack, "Key", { enableKeyRotation: true }),
    vpc: Vpc.fromVpcAttributes(stack, "Vpc", {
      vpcId: "vpc-1",
      availabilityZones: ["us-east-1a"],
      privateSubnetIds: ["subnet-1"],
    }),
  });
  new Bucket(stack, "Unlogged", { enforceSSL: true });
  expect(violations(app)).toEqual(["Company/Unlogged/Resource: AwsSolutions-S1"]);
});
