import type { Binding } from "./bindings.ts";
import { Refusal } from "./graph-writer.ts";
import { currentValue } from "./inspector.ts";
import type { ExportRead } from "./nodes/views.ts";
import { ARGUMENT, pauseInside } from "./pause.ts";

export interface Mention {
  readonly fn: Function;
  readonly binding: Binding;
}

/** A variable that shipped code assigns, and everything that must see those assignments. */
export interface AssignedVariable {
  /** The first is one that assigns it. */
  readonly mentions: readonly Mention[];
  readonly exports: readonly ExportRead[];
}

/**
 * Scopes have no identity: two fresh counters look just like one that two functions share. Where it matters,
 * we put a marker in the variable for a moment and see who else finds it.
 */
export function findAssignedVariables(
  all: readonly Mention[],
  exportReads: readonly ExportRead[],
): AssignedVariable[] {
  const unplaced = new Set(all.filter(({ binding }) => binding.scope !== undefined));
  const found: AssignedVariable[] = [];
  for (const writer of unplaced) {
    if (!writer.binding.variable.assigned) continue;
    const others = [...unplaced].filter((other) => other !== writer && mayBeSame(writer, other));
    const exports = exportReads.filter((read) => Object.is(exportedValue(read), writer.binding.value));
    const sharers =
      others.length + exports.length > 0 ? probe(writer, others, exports) : { mentions: [], exports };
    found.push({ mentions: [writer, ...sharers.mentions], exports: sharers.exports });
    for (const mention of [writer, ...sharers.mentions]) unplaced.delete(mention);
  }
  return found;
}

const exportedValue = ({ module, key }: ExportRead): unknown => Reflect.get(module.value as object, key);

function mayBeSame({ binding: a }: Mention, { binding: b }: Mention): boolean {
  // An import may give the variable another name.
  return (
    Object.is(a.value, b.value) &&
    a.scope === b.scope &&
    (a.scope === "Module" || a.variable.name === b.variable.name)
  );
}

function probe(
  writer: Mention,
  others: readonly Mention[],
  exports: readonly ExportRead[],
): AssignedVariable {
  const { variable, value, path } = writer.binding;
  const marker = {};
  const seesMarker = ({ fn, binding }: Mention) => currentValue(fn, binding.variable.name) === marker;
  return pauseInside(writer.fn, (evaluate) => {
    evaluate(`${variable.name} = ${ARGUMENT}`, marker);
    try {
      if (!seesMarker(writer))
        throw new Refusal(path, "is assigned by a class whose first method hides its name: rename it");
      return {
        mentions: others.filter(seesMarker),
        exports: exports.filter((read) => exportedValue(read) === marker),
      };
    } finally {
      evaluate(`${variable.name} = ${ARGUMENT}`, value);
    }
  });
}
