import type { ClassRegistry } from "./classes.ts";
import { Kind, kindOf } from "./kinds.ts";
import { decodeValue, encodeValue } from "./value.ts";

const MAX_DEPTH = 3;

/** A deep copy, as the codec would give, but quick for the small values that zeros are. */
export function copyValue<T>(value: T, classes: ClassRegistry, depth = 0): T {
  if (typeof value !== "object" || value === null) return value;
  const kind = depth < MAX_DEPTH ? kindOf(value) : Kind.graph;
  if (kind === Kind.array)
    return (value as unknown[]).map((item) => copyValue(item, classes, depth + 1)) as T;
  if (kind === Kind.object) {
    const copy = { ...value };
    for (const name in copy) copy[name] = copyValue(copy[name], classes, depth + 1);
    return copy;
  }
  if (kind === Kind.set && (value as unknown as Set<unknown>).size === 0) return new Set() as T;
  if (kind === Kind.map && (value as unknown as Map<unknown, unknown>).size === 0) return new Map() as T;
  return decodeValue(encodeValue(value, classes), classes) as T;
}
