import { types } from "node:util";
import { type PrivateField, prototypeChain, type SideTable } from "../../core/closure-instances.ts";
import { inspectFunction, valueIn } from "./inspector.ts";
import { pauseInside } from "./pause.ts";
import { classOf, isClassSyntax, isNative, remembered, sourceText } from "./reflection.ts";
import type { PrivateMember } from "./syntax/class-syntax.ts";
import { syntaxOf } from "./syntax/function-syntax.ts";

export function privateMembersOf(type: Function): readonly PrivateMember[] {
  return isClassSyntax(type) && sourceText(type).includes("#") ? syntaxOf(type).class!.privateMembers : [];
}

/** Whether only its constructor can make an instance. */
export const isBranded = (type: Function) => privateMembersOf(type).some(({ isStatic }) => !isStatic);

export const fieldNamesOf = (type: Function, of: "instance" | "static"): string[] =>
  privateMembersOf(type)
    .filter(({ kind, isStatic }) => kind === "field" && isStatic === (of === "static"))
    .map(({ name }) => name);

const accessors = new WeakMap<Function, Record<string, PrivateField>>();

/** Functions that are made inside a class can use its `#names` for good, and at full speed. */
export function privateAccessor(type: Function, name: string): PrivateField {
  const all = remembered(accessors, type, () => {
    const entries = privateMembersOf(type).map(
      (member) =>
        `"#${member.name}": { get() { return this.#${member.name} }, set(value) { this.#${member.name} = value } }`,
    );
    return pauseInside(
      type,
      (evaluate) => evaluate(`({ ${entries.join()} })`) as Record<string, PrivateField>,
    );
  });
  return all[`#${name}`]!;
}

export const fieldsOf = (type: Function, of: "instance" | "static"): PrivateField[] =>
  fieldNamesOf(type, of).map((name) => privateAccessor(type, name));

/** Nearest first. */
export const classesOf = (prototype: object | null): Function[] =>
  prototypeChain(prototype).flatMap((ancestor) => classOf(ancestor) ?? []);

const instanceFields = new WeakMap<object, PrivateField[]>();

/** The `#private` fields of instances with this prototype, those of the nearest class first. */
export function instanceFieldsOf(prototype: object | null): PrivateField[] {
  if (prototype === null) return [];
  return remembered(instanceFields, prototype, () =>
    classesOf(prototype).flatMap((type) => fieldsOf(type, "instance")),
  );
}

export const isSideTable = (value: unknown): value is SideTable =>
  types.isWeakMap(value) || types.isWeakSet(value);

const hidingPlaces = new WeakMap<Function, (SideTable | symbol)[]>();

/** The weak collections and symbols among a class's variables, in their order. */
function hidingPlacesOf(type: Function): (SideTable | symbol)[] {
  return remembered(hidingPlaces, type, () => {
    if (isNative(type)) return [];
    const scopes = inspectFunction(type).scopes();
    return syntaxOf(type)
      .variables.map(({ name }) => valueIn(scopes, name))
      .filter((value) => isSideTable(value) || typeof value === "symbol");
  });
}

/** Compilers turn `#private` members into entries of these. */
export const sideTablesOf = (type: Function): SideTable[] => hidingPlacesOf(type).filter(isSideTable);

/** Whether a class that travels by reference keeps state that the worker's own copy of it could not find. */
export function hiddenStateIn(type: Function, instance: object): boolean {
  const hides = (place: SideTable | symbol) =>
    typeof place === "symbol" ? Object.hasOwn(instance, place) && !Symbol.keyFor(place) : place.has(instance);
  return isBranded(type) || hidingPlacesOf(type).some(hides);
}
