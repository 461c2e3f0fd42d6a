import { writeSync } from "node:fs";
import { PermanentError } from "../errors.ts";

const ADVICE = process.env.AWS_LAMBDA_FUNCTION_NAME
  ? "Use more partitions, or deploy the function with a larger disk."
  : "Free some space, or set the scratch option (FLASHOVER_SCRATCH) to a folder on a larger disk.";

/** Appends all of `bytes` to an open file, which `name` describes if the disk is full. */
export function writeFully(file: number, bytes: Uint8Array, name: string): void {
  try {
    for (let written = 0; written < bytes.length;) written += writeSync(file, bytes, written);
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    if (code !== "ENOSPC" && code !== "EDQUOT") throw cause;
    throw new PermanentError(`The disk is full, writing ${name}. ${ADVICE}`, { cause });
  }
}
