import type { CsvInput } from "../../../core/files/specs.ts";
import type { SplitSource } from "../split-source.ts";
import { HEAD_BYTES, TextFile } from "../text/text-file.ts";
import { RecordParser } from "./record-parser.ts";

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_LINES = 100;
const MAX_HEAD_BYTES = 16 << 20;

/** What the top of a CSV file says about the rest. */
export interface CsvLayout {
  readonly file: TextFile;
  readonly delimiter: string;
  readonly columns: readonly string[];
  /** The lines above the data: the header, and any title. */
  readonly preamble: readonly string[];
}

/** A row that is not empty, and the lines it lies on, from 0. */
interface Row {
  readonly fields: readonly string[];
  readonly startLine: number;
  readonly endLine: number;
}

/** The first rows of a file, read with one delimiter. */
interface Sample {
  readonly delimiter: string;
  readonly rows: readonly Row[];
  /** The commonest number of fields above one, and how many rows have it. */
  readonly width: number;
  readonly agreeing: number;
}

export async function openCsv(source: SplitSource, format: CsvInput): Promise<CsvLayout> {
  for (let scale = 1; scale * HEAD_BYTES <= MAX_HEAD_BYTES; scale *= 16) {
    const file = await TextFile.open(source, format.encoding, scale * HEAD_BYTES);
    const most = (format.skipRows ?? 0) + scale * SAMPLE_LINES;
    const lines = file.headLines(most);
    const { delimiter, rows, width } = chooseSample(lines, format, source);
    if (rows.length > 0) {
      const { columns, dataLine } = readHeader(rows, width, format, source);
      return { file, delimiter, columns, preamble: lines.slice(0, dataLine) };
    }
    // No rows at all, or one with a quote that never closes, which the reader will report.
    if (file.headIsWholeFile && lines.length < most) {
      return { file, delimiter, columns: [], preamble: lines.slice(0, format.skipRows ?? 0) };
    }
  }
  throw source.badFile(`no whole row in the first ${MAX_HEAD_BYTES} bytes. Is a quote left open?`);
}

function chooseSample(lines: readonly string[], format: CsvInput, source: SplitSource): Sample {
  const declared = /^"?sep=(\p{ASCII})"?[,;\t]*$/iu.exec(lines[0] ?? "")?.[1];
  const sample = (delimiter: string) => takeSample(lines, declared ? 1 : 0, delimiter, format);
  const known = format.delimiter ?? declared;
  if (known) return sample(known);

  const samples = DELIMITERS.map(sample);
  const [best, second] = samples
    .filter(
      ({ rows, agreeing }) => agreeing > 0 && (rows[0]!.fields.length > 1 || 2 * agreeing >= rows.length),
    )
    .sort((a, b) => b.agreeing - a.agreeing || b.width - a.width);
  if (!best) return samples[0]!;
  const name = ({ delimiter }: Sample) => JSON.stringify(delimiter);
  if (second?.agreeing === best.agreeing && second.width === best.width) {
    throw source.badFile(
      `the delimiter could be ${name(best)} or ${name(second)}. Say which with the delimiter option`,
    );
  }
  return best;
}

function takeSample(
  lines: readonly string[],
  firstLine: number,
  delimiter: string,
  format: CsvInput,
): Sample {
  const parser = new RecordParser(delimiter, format.quoting);
  const rows: Row[] = [];
  const widths = new Map<number, number>();
  let toSkip = format.skipRows ?? 0;
  for (let line = firstLine, startLine = line; line < lines.length; line++) {
    const fields = parser.parseLine(lines[line]!, "\n");
    if (!fields) continue;
    if (toSkip-- <= 0 && fields.length > 0) {
      rows.push({ fields, startLine, endLine: line + 1 });
      if (fields.length > 1 && !parser.isMalformed)
        widths.set(fields.length, (widths.get(fields.length) ?? 0) + 1);
    }
    startLine = line + 1;
  }
  const [width, agreeing] = [...widths].sort((a, b) => b[1] - a[1])[0] ?? [1, 0];
  return { delimiter, rows, width, agreeing };
}

const isFilled = (field: string) => field.trim() !== "";
const isNumber = (field: string) => /^\s*[+-]?\d[\d.,]*\s*$/.test(field);
const filledCount = ({ fields }: Row) => fields.filter(isFilled).length;

function readHeader(rows: readonly Row[], width: number, format: CsvInput, source: SplitSource) {
  const first = rows[0]!;
  if (!(format.header ?? !format.columns)) {
    return {
      columns: format.columns ?? first.fields.map((_, index) => `_c${index}`),
      dataLine: first.startLine,
    };
  }
  const header = (format.skipRows === undefined && findHeaderBelowTitle(rows, width)) || first;
  if (format.columns) return { columns: format.columns, dataLine: header.endLine };

  const bad = (reason: string) => source.badFile(reason, `line ${header.startLine + 1}`);
  if (
    header.fields.length === 1 &&
    width > 1 &&
    2 * rows.filter(({ fields }) => fields.length > 1).length >= rows.length
  ) {
    throw bad(
      `there is one name here, but the rows below have ${width} fields. If this is a title, pass skipRows; if there is one column, pass a delimiter that it does not use`,
    );
  }
  if (format.header === undefined && header.fields.every(isNumber)) {
    throw bad("the header is all numbers. If it is data, pass header: false; if not, header: true");
  }
  // A separator at the end of the line names no column.
  const names = header.fields.slice(0, header.fields.findLastIndex(isFilled) + 1).map((name) => name.trim());
  const columns = respell(names, format.spellings).map((name, index) => name || `_c${index}`);
  const seen = new Set<string>();
  const repeated = columns.find((name) => seen.size === seen.add(name).size);
  if (repeated)
    throw bad(`two columns are named "${repeated}". To name them yourself, pass columns and header: true`);
  return { columns, dataLine: header.endLine };
}

/**
 * A title is only passed over when it could hardly be the header: a wider row of distinct names follows it,
 * and it is set off by an empty row, padded to the table's width, or a phrase.
 */
function findHeaderBelowTitle(rows: readonly Row[], width: number): Row | undefined {
  const fullest = Math.max(...rows.map(filledCount));
  const index = rows.findIndex(
    (row) => row.fields.length === width && filledCount(row) >= Math.max(2, fullest - 1),
  );
  const header = rows[index];
  if (!header || index === 0) return undefined;
  const names = header.fields.filter(isFilled);
  if (new Set(names).size < names.length || names.some((name) => isNumber(name) || name.startsWith(" ")))
    return undefined;

  const above = rows.slice(0, index);
  const isSetOff =
    above.at(-1)!.endLine < header.startLine && above.every((row) => filledCount(row) < names.length);
  const isTitle = (row: Row) =>
    (filledCount(row) === 1 &&
      isFilled(row.fields[0]!) &&
      (row.fields.length > 1 || /[\s:]/.test(row.fields[0]!))) ||
    (row.fields[0]!.startsWith("#") && row.fields.length < width);
  return isSetOff || above.every(isTitle) ? header : undefined;
}

/** Gives names the case that they have in the first file, unless this file tells columns apart by case. */
function respell(names: readonly string[], spellings: readonly string[]): readonly string[] {
  const exact = new Set(spellings);
  const byLowerCase = new Map(spellings.map((name) => [name.toLowerCase(), name]));
  const respelled = names.map((name) =>
    exact.has(name) ? name : (byLowerCase.get(name.toLowerCase()) ?? name),
  );
  return new Set(respelled).size === new Set(names).size ? respelled : names;
}
