import type { ByteSink, FileEncoder } from "../format-writer.ts";

const FLUSH_CHARACTERS = 48 * 1024;

/** Writes one line of UTF-8 for each record. */
export class LineEncoder implements FileEncoder {
  readonly #sink: ByteSink;
  readonly #format: (record: unknown) => string;
  #text = "";

  constructor(sink: ByteSink, format: (record: unknown) => string) {
    this.#sink = sink;
    this.#format = format;
  }

  add(record: unknown): void {
    this.#text += this.#format(record) + "\n";
    if (this.#text.length >= FLUSH_CHARACTERS) this.end();
  }

  end(): void {
    if (this.#text !== "") this.#sink.write(Buffer.from(this.#text));
    this.#text = "";
  }
}
