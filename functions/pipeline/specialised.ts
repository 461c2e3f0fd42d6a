import { compileFunction } from "node:vm";
import { BoundedCache } from "../warm/bounded-cache.ts";

const functions = new BoundedCache<string, unknown>(256);
let compiled = 0;

/**
 * Compiles a function once for each `key`, which holds the source of the user's functions that it calls. V8 then
 * optimises it for those alone: later tasks and iterations reuse that work, and other jobs do not spoil it.
 */
export function specialised<T>(key: string, parameters: string[], source: () => string): T {
  let fn = functions.get(key);
  if (fn === undefined) {
    fn = compileFunction(`"use strict"; ${source()}`, parameters, {
      filename: `flashover:loop-${compiled++}`,
    });
    functions.set(key, fn);
  }
  return fn as T;
}
