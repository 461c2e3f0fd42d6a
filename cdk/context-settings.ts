import type { Node } from "constructs";

const NAMES = [
  "name",
  "read",
  "write",
  "dataKeys",
  "memoryMb",
  "timeoutSeconds",
  "diskMb",
  "concurrency",
  "environment",
  "encryptionKey",
  "role",
  "permissionsBoundary",
  "vpc",
  "subnets",
  "securityGroups",
  "logRetentionDays",
] as const;

type Name = (typeof NAMES)[number];

/** The stack's settings in CDK's context: strings from `-c name=value`, or JSON from cdk.json. */
export class ContextSettings {
  readonly #values: Partial<Record<Name, unknown>>;

  constructor(node: Node) {
    this.#values = node.getAllContext();
  }

  /** Probable typing mistakes. CDK's own keys all have punctuation in them. */
  warnings(): string[] {
    return Object.keys(this.#values)
      .filter((key) => /^\w+$/.test(key) && !NAMES.includes(key as Name))
      .map((key) => `There is no setting called "${key}". The settings are ${NAMES.join(", ")}.`);
  }

  text(name: Name): string | undefined {
    return this.#values[name]?.toString();
  }

  number(name: Name): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (!/^[1-9]\d*$/.test(text))
      throw new Error(`${name} must be a whole number above zero, but is "${text}".`);
    return Number(text);
  }

  /** An array, or items with commas between them. */
  list(name: Name): string[] | undefined {
    const value = this.#values[name];
    if (Array.isArray(value)) return value.map(String);
    return this.text(name)
      ?.split(",")
      .map((item) => item.trim())
      .filter(Boolean);
  }

  /** A list of `NAME=value`. */
  variables(name: Name): Record<string, string> {
    const entries = (this.list(name) ?? []).map((item) => {
      const assignment = /^(\w+)=(.*)$/s.exec(item);
      if (!assignment) throw new Error(`${name} must be a list of NAME=value, but holds "${item}".`);
      return assignment.slice(1);
    });
    return Object.fromEntries(entries);
  }
}
