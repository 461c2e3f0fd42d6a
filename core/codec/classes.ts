/** How the codec takes instances of the user's classes apart and puts them together again. */
export interface ClassRegistry {
  /** The id of the class with this prototype. Throws, naming the class, if its instances cannot travel. */
  idOf(prototype: object): number;
  /** The values of an instance's `#private` fields, or undefined if its class has none. */
  privateFields(id: number, instance: object): unknown[] | undefined;
  /** A blank instance, made without running a constructor's body. The codec adds the own properties. */
  instantiate(id: number): object;
  setPrivateFields(id: number, instance: object, values: unknown[]): void;
}

function refuse(what: string): never {
  throw new TypeError(`${what} cannot be stored here: use plain objects`);
}

/** For the engine's own messages, and wherever else only plain data belongs. */
export const NO_CLASSES: ClassRegistry = {
  idOf: (prototype) => refuse(`An instance of ${prototype.constructor?.name ?? "an unnamed class"}`),
  privateFields: () => undefined,
  instantiate: () => refuse("An instance of a class"),
  setPrivateFields: () => refuse("An instance of a class"),
};
