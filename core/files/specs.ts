/** How to read a set of files. Plain data and closures only: it travels in the stage plan. */
export interface FileInput {
  readonly format: string;
}

/** One task's share of one file. */
export interface FileSplit {
  readonly path: string;
  readonly size: number;
  readonly version: string;
  readonly start: number;
  readonly end: number;
}

/** How to write a partition's files. */
export interface FileOutput {
  readonly format: string;
}
