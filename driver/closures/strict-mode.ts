import type { AnyNode } from "acorn";
import { inspectFunction, type ScriptLocation } from "./inspector.ts";
import { remembered } from "./reflection.ts";
import { type Script, scriptById, sourceOf } from "./scripts.ts";
import { parseLeniently, Tree } from "./syntax/tree.ts";

const tests = new Map<Script, (location: ScriptLocation) => boolean>();

/** V8 does not say whether a function is strict, so this reads the code around it. */
export function isStrict(fn: Function): boolean {
  const { location, scopes } = inspectFunction(fn);
  if (scopes().some(({ description }) => description === "Module")) return true;
  const script = scriptById(location!.scriptId);
  return script.isModule || remembered(tests, script, () => strictnessIn(script))(location!);
}

function strictnessIn(script: Script): (location: ScriptLocation) => boolean {
  const source = sourceOf(script);
  if (/^\s*(["'])use strict\1/.test(source)) return () => true;
  if (!/use strict|\bclass\b/.test(source)) return () => false;

  const regions = [...new Tree(parseLeniently(source)).nodes()].filter(makesStrict);
  const lineStarts = [0, ...[...source.matchAll(/\n/g)].map(({ index }) => index + 1)];
  return ({ lineNumber, columnNumber }) => {
    const line = lineNumber - script.start.line;
    const offset = lineStarts[line]! + columnNumber - (line === 0 ? script.start.column : 0);
    return regions.some(({ start, end }) => start <= offset && offset < end);
  };
}

function makesStrict(node: AnyNode): boolean {
  if (node.type === "ClassBody") return true;
  const body =
    "params" in node && node.body.type === "BlockStatement" ? node.body : node.type === "Program" && node;
  return (
    body && body.body.some((statement) => "directive" in statement && statement.directive === "use strict")
  );
}
