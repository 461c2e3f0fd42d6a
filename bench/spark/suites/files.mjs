// Each reader giving rows to an RDD, and each writer taking them from one. Files.scala holds their twins.
import { linesInOrder, parquetRows } from "../saved-output.mjs";
import { lines, PARTITIONS } from "./job-parts.mjs";

const COUNTRIES = ["BR", "DE", "FR", "IN", "JP", "NG", "US"];
const schema = {
  id: "int64",
  name: "string",
  country: "string",
  price: "double",
  paid: "boolean",
  note: "string",
};

const totalLength = (texts) => texts.map((text) => text.length).sum();
const noteLength = (table) => totalLength(table.map((row) => row.note));

const note = (id) =>
  `parcel ${(id * 7919) % 1_000_003} left at door ${id % 977}${id % 10 === 0 ? ', "urgent"' : ""}`;
const asLine = (id) => `${id} ${note(id)}`;
const asRow = (id) => ({
  id,
  name: `user${(id * 31) % 500_009}`,
  country: COUNTRIES[id % 7],
  price: (id % 1000) + 0.25,
  paid: id % 9 > 0,
  note: note(id),
});

const reader = (format, about, input, read) => ({
  name: `read-${format}`,
  about,
  inputs: [input],
  run: (sc, { inputs: [path] }) => read(sc, path),
});

const writer = (format, about, digest, save) => ({
  name: `write-${format}`,
  about,
  inputs: [],
  digest,
  run: (sc, { output, scale }) => save(sc.range(0, Math.ceil(3_000_000 * scale), 1, PARTITIONS), output),
});

export const files = {
  name: "files",
  inMegabytes: true,
  jobs: [
    reader("text", "lines of words", "words.txt", (sc, path) => totalLength(lines(sc, path))),
    reader("gzip", "eight gzip files of lines", "words-gzip", (sc, path) => totalLength(lines(sc, path))),
    reader("json", "six fields a line", "table.jsonl", (sc, path) => noteLength(sc.jsonFile(path))),
    reader("csv", "six columns, some quoted", "table.csv", (sc, path) => noteLength(sc.csvFile(path))),
    reader("parquet", "six columns, snappy", "table.parquet", (sc, path) => noteLength(sc.parquetFile(path))),
    writer("text", "lines", linesInOrder, (ids, path) => ids.map(asLine).saveAsTextFile(path)),
    writer("gzip", "lines, gzip", linesInOrder, (ids, path) =>
      ids.map(asLine).saveAsTextFile(path, { compression: "gzip" }),
    ),
    writer("json", "six fields a line", linesInOrder, (ids, path) => ids.map(asRow).saveAsJsonFile(path)),
    writer("csv", "six columns, some quoted", linesInOrder, (ids, path) =>
      ids.map(asRow).saveAsCsvFile(path),
    ),
    writer("parquet", "six columns, snappy", parquetRows, (ids, path) =>
      ids.map(asRow).saveAsParquetFile(path, { schema }),
    ),
  ],
};
