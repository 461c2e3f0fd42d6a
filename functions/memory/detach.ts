/** V8 copies anything shorter rather than point into the original. */
const MIN_SLICE_LENGTH = 13;
const MAX_DEPTH = 3;
const MAX_ITEMS = 256;

/** Gives the strings in a value memory of their own. Arrays and objects are updated in place, to equal contents. */
export function detach<T>(value: T, depth = 0): T {
  // Slicing flattens the concatenation into a new string, and the result points into that.
  if (typeof value === "string")
    return value.length < MIN_SLICE_LENGTH ? value : ((" " + value).slice(1) as T);
  if (typeof value !== "object" || value === null || depth === MAX_DEPTH || Object.isFrozen(value))
    return value;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length && i < MAX_ITEMS; i++) {
      if (typeof value[i] !== "number") value[i] = detach(value[i], depth + 1);
    }
  } else if (value.constructor === Object) {
    for (const name in value) {
      const copy = detach(value[name], depth + 1);
      if (typeof copy === "string" && copy.length >= MIN_SLICE_LENGTH) Reflect.set(value, name, copy);
    }
  }
  return value;
}
