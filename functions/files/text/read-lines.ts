import type { RecordBatch } from "../../task-scope.ts";
import type { SplitSource } from "../split-source.ts";
import { NumberedBatch } from "./numbered-batch.ts";
import { LINE_BREAK, LINE_EDGES } from "./split-edges.ts";
import { TextFile } from "./text-file.ts";

export async function* readLines(source: SplitSource, encoding: string): AsyncGenerator<RecordBatch> {
  const file = await TextFile.open(source, encoding);
  for await (const { lines, firstLine, text } of lineBlocks(file)) {
    if (!file.isDamaged(text)) {
      yield { records: lines, locate: (index) => file.locate(firstLine + index) };
      continue;
    }
    const batch = new NumberedBatch(file);
    for (const [index, line] of lines.entries()) {
      if (file.isDamaged(line)) batch.reject(firstLine + index, file.damage);
      else batch.add(firstLine + index, line);
    }
    yield await batch.close();
  }
}

/** The lines that a split owns, a block at a time. */
export async function* lineBlocks(file: TextFile, edges = LINE_EDGES) {
  const { source } = file;
  const limit = source.input.maxRecordBytes;
  let firstLine = 1;
  for await (const text of wholeLines(file.ownedText(edges), source)) {
    const lines = splitLines(text);
    if (text.length > limit) {
      const index = lines.findIndex((line) => line.length > limit);
      if (index >= 0) throw source.tooLarge(file.position(firstLine + index));
    }
    yield { text, lines, firstLine };
    firstLine += lines.length;
  }
}

/** Regroups text so that each piece but the last ends with a whole line break. */
async function* wholeLines(blocks: AsyncIterable<string>, source: SplitSource): AsyncGenerator<string> {
  let rest = "";
  for await (const block of blocks) {
    // A CR at the very end may be half of a CRLF.
    const end = block.lastIndexOf("\n") + 1 || block.slice(0, -1).lastIndexOf("\r") + 1;
    if (end > 0) yield rest + block.slice(0, end);
    rest = end > 0 ? block.slice(end) : rest + block;
    if (end === 0 && rest.length > source.input.maxRecordBytes + 1) {
      throw source.tooLarge(`the line that starts ${JSON.stringify(rest.slice(0, 20))}`);
    }
  }
  if (rest !== "") yield rest;
}

function splitLines(text: string): string[] {
  const lines = text.split(text.includes("\r") ? LINE_BREAK : "\n");
  if (lines.at(-1) === "") lines.pop();
  return lines;
}
