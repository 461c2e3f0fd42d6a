type Columns = readonly (readonly unknown[])[];
type Zip = (columns: Columns, count: number) => unknown[];

/** Compiling pays only when there are enough rows to build. */
const MIN_ROWS_TO_COMPILE = 32;
const MAX_COMPILED = 1000;
const compiled = new Map<string, Zip>();

/** Builds rows from a literal, which V8 allocates in one step and in the right shape. */
function zipWithLiteral(literal: string, columns: Columns, count: number): unknown[] {
  let zip = compiled.get(literal);
  if (zip === undefined) {
    if (compiled.size === MAX_COMPILED) compiled.clear();
    const body = `
      const [${columns.map((_, c) => `c${c}`).join()}] = columns, rows = new Array(count);
      for (let i = 0; i < count; i++) rows[i] = ${literal};
      return rows;`;
    compiled.set(literal, (zip = new Function("columns", "count", body) as Zip));
  }
  return zip(columns, count);
}

export function tuplesFrom(columns: Columns, count: number): unknown[] {
  return zipWithLiteral(`[${columns.map((_, c) => `c${c}[i]`).join()}]`, columns, count);
}

export function objectsFrom(names: readonly string[], columns: Columns, count: number): unknown[] {
  // In a literal, `__proto__` would set the prototype.
  if (count < MIN_ROWS_TO_COMPILE || names.includes("__proto__")) {
    return Array.from({ length: count }, (_, i) =>
      Object.fromEntries(names.map((name, c) => [name, columns[c]![i]])),
    );
  }
  return zipWithLiteral(
    `{${names.map((name, c) => `${JSON.stringify(name)}: c${c}[i]`).join()}}`,
    columns,
    count,
  );
}
