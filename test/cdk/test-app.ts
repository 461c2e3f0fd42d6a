import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { App } from "aws-cdk-lib";
import { afterAll } from "vitest";

// CDK removes its own output folders on exit, which Vitest's workers never reach.
const output = mkdtempSync(join(tmpdir(), "flashover-cdk-"));
afterAll(() => rmSync(output, { recursive: true }));

export const testApp = (context = {}) => new App({ context, outdir: mkdtempSync(join(output, "app-")) });
