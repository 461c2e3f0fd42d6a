import { dsvFormat } from "d3-dsv";
import type { CsvInput } from "../../../core/files/specs.ts";
import { isEmptyRow } from "./empty-row.ts";

const QUOTE = 0x22;

/**
 * Joins physical lines into records, by the same rules as quote-states.ts, and has the library split them into fields.
 * The library cannot say where a record ends in a stream, and accepts bad quoting without a word.
 */
export class RecordParser {
  /** The text of a record whose quoted field goes on past the last line given. */
  unfinished = "";
  /** Whether the last record had text straight after a closing quote. */
  isMalformed = false;
  readonly #delimiter: string;
  readonly #quoting: CsvInput["quoting"];
  readonly #library: ReturnType<typeof dsvFormat>;
  readonly #backslashField: RegExp;

  constructor(delimiter: string, quoting: CsvInput["quoting"]) {
    this.#delimiter = delimiter;
    this.#quoting = quoting;
    this.#library = dsvFormat(delimiter);
    const hex = delimiter.charCodeAt(0).toString(16).padStart(2, "0");
    this.#backslashField = new RegExp(String.raw`(?<=^|\x${hex})"(?:[^"\\]|\\.?|"")*"?`, "gs");
  }

  /** The fields of the record that this line ends: none for an empty row, and undefined if the record goes on. */
  parseLine(physicalLine: string, breakBefore: string): string[] | undefined {
    const continues = this.unfinished !== "";
    if (!continues) {
      this.isMalformed = false;
      if (isEmptyRow(physicalLine, this.#delimiter)) return [];
      if (this.#quoting === "none") return physicalLine.split(this.#delimiter);
    }
    const line =
      this.#quoting === "backslash" ? this.#toStandardQuoting(physicalLine, continues) : physicalLine;
    const record = continues ? this.unfinished + breakBefore + line : line;
    this.unfinished = this.#endsInQuotes(line, continues) ? record : "";
    return this.unfinished === "" ? this.#library.parseRows(record)[0] : undefined;
  }

  #endsInQuotes(line: string, startsInQuotes: boolean): boolean {
    let inQuotes = startsInQuotes;
    for (let at = line.indexOf('"'); at >= 0; at = line.indexOf('"', at + 1)) {
      if (!inQuotes) inQuotes = at === 0 || line[at - 1] === this.#delimiter;
      else if (at + 1 === line.length || line[at + 1] === this.#delimiter) inQuotes = false;
      else if (line.charCodeAt(at + 1) === QUOTE) at++;
      else {
        inQuotes = false;
        this.isMalformed = true;
      }
    }
    return inQuotes;
  }

  #toStandardQuoting(line: string, startsInQuotes: boolean): string {
    const opening = startsInQuotes ? '"' : "";
    const unescape = (field: string) => field.replace(/\\["\\]/g, (pair) => (pair === '\\"' ? '""' : "\\"));
    return (opening + line).replace(this.#backslashField, unescape).slice(opening.length);
  }
}
