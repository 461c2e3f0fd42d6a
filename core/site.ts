/** A method that the user called, and the file and line of the call. */
export interface Site {
  readonly name: string;
  readonly callSite: string;
}

/** Puts the method and its call site before a problem. */
export const at = ({ name, callSite }: Site, problem: string) => `${name} at ${callSite}: ${problem}`;
