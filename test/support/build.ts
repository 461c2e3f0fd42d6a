import { execFileSync } from "node:child_process";

/** Workers and spawned programs run from dist/, so it must match the source under test. */
export default function build() {
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" });
}
