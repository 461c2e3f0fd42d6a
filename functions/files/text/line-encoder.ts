import { collectBytes } from "../../../core/codec/bytes.ts";
import type { ByteSink, FileEncoder } from "../format-writer.ts";

const FLUSH_CHARACTERS = 48 * 1024;

/** Twice as fast as `Buffer.from`, which goes over the text once just to measure it. */
const toUtf8 = (text: string) =>
  collectBytes((out) => {
    out.claim(3 * text.length);
    out.length = out.bytes.write(text);
  });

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
    if (this.#text !== "") this.#sink.write(toUtf8(this.#text));
    this.#text = "";
  }
}
