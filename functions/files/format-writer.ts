/** Where an encoder puts one file's bytes. It takes ownership of them and never waits. */
export interface ByteSink {
  write(bytes: Uint8Array): void;
}

/** Turns records into the bytes of one file. */
export interface FileEncoder {
  add(record: unknown): void;
  /** Writes whatever it still holds. */
  end(): void | Promise<void>;
}

/** One task's writer for a format. With `partitionBy` it opens many files, several at a time. */
export interface FormatWriter {
  /** In a first pass, the sink discards what it is given. */
  open(sink: ByteSink): FileEncoder;
  /** Sent to the driver once every file has ended. */
  findings?(): unknown;
}
