import { crc32 } from "node:zlib";
import type { ColumnMetaData, Encoding, ParquetType, SchemaElement } from "hyparquet";
import { writePageHeader } from "hyparquet-writer/src/datapage.js";
import { sumOf } from "../../../core/arrays.ts";
import { detach } from "../../memory/detach.ts";
import { ColumnStatistics } from "./column-statistics.ts";
import type { Compressor } from "./compression.ts";
import type { Stored } from "./encode-values.ts";
import { PageBuffer } from "./page-buffer.ts";

type PageHeader = Parameters<typeof writePageHeader>[1];

const PAGE_BYTES = 1 << 20;
const PAGE_ENTRIES = 20_000;
/** What an entry's two levels take in memory until their page ends. */
const ENTRY_BYTES = 8;
/** A dictionary is given up once this many strings have been mostly distinct. */
const DICTIONARY_TRIAL = 5000;
const MAX_DISTINCT_SHARE = 0.8;

/** A leaf's path in the file, and its highest levels. */
export interface Leaf {
  readonly names: string[];
  readonly definition: number;
  readonly repetition: number;
}

/**
 * Encodes one leaf column of one row group. Values become bytes as they arrive, so no record is kept. (hyparquet's
 * writer holds a row group's values, is several times slower, and lets its dictionary take 0 and -0 for the same.)
 */
export class LeafWriter {
  readonly #type: ParquetType;
  readonly #leaf: Leaf;
  readonly #compressor: Compressor;
  readonly #statistics = new ColumnStatistics();
  readonly #pages: Uint8Array[] = [];
  readonly #encodings = new Set<Encoding>(["RLE"]);
  #entries = 0;
  #uncompressedBytes = 0;

  /** Each distinct string's index, for as long as a dictionary pays. */
  #dictionary: Map<string, number> | undefined;
  #definitions: number[] = [];
  #repetitions: number[] = [];
  #indexes: number[] = [];
  /** The page's values or, while there is a dictionary, the dictionary's. */
  #values = new PageBuffer(0);
  #dictionaryPage: Uint8Array | undefined;

  constructor(element: SchemaElement, leaf: Leaf, compressor: Compressor) {
    this.#type = element.type!;
    this.#leaf = leaf;
    this.#compressor = compressor;
    if (element.converted_type === "UTF8") this.#dictionary = new Map();
  }

  /** Returns about how many bytes the entry took, as does `addAbsent`. */
  add(value: Stored, repetition: number): number {
    this.#addEntry(this.#leaf.definition, repetition);
    if (this.#dictionary) {
      const known = this.#dictionary.get(value as string);
      this.#indexes.push(known ?? this.#dictionary.size);
      if (known !== undefined) return ENTRY_BYTES;
      this.#dictionary.set(detach(value as string), this.#dictionary.size);
    }
    const before = this.#values.index;
    this.#values.appendPlain(this.#type, value);
    this.#statistics.add(value);
    return ENTRY_BYTES + this.#values.index - before;
  }

  addAbsent(definition: number, repetition: number): number {
    this.#addEntry(definition, repetition);
    this.#statistics.nulls++;
    return ENTRY_BYTES;
  }

  /** The chunk's bytes, and what the footer says of them if they are written at `offset`. */
  end(offset: number): { pages: Uint8Array[]; about: ColumnMetaData } {
    this.#endPage();
    if (this.#dictionary) this.#endDictionary();
    const dictionary = this.#dictionaryPage;
    const pages = dictionary ? [dictionary, ...this.#pages] : this.#pages;
    const about = {
      type: this.#type,
      path_in_schema: this.#leaf.names,
      codec: this.#compressor.codec,
      encodings: [...this.#encodings],
      num_values: BigInt(this.#entries),
      total_uncompressed_size: BigInt(this.#uncompressedBytes),
      total_compressed_size: BigInt(sumOf(pages.map((page) => page.length))),
      dictionary_page_offset: dictionary && BigInt(offset),
      data_page_offset: BigInt(offset + (dictionary?.length ?? 0)),
      statistics: this.#statistics.result(),
    };
    return { pages, about };
  }

  #addEntry(definition: number, repetition: number): void {
    // Pages end between rows.
    if (repetition === 0) {
      if (this.#dictionary && this.#dictionaryIsPoor(this.#dictionary.size)) {
        this.#endPage();
        this.#endDictionary();
      } else if (this.#definitions.length >= PAGE_ENTRIES || this.#values.index >= PAGE_BYTES) {
        this.#endPage();
      }
    }
    this.#entries++;
    this.#definitions.push(definition);
    if (this.#leaf.repetition > 0) this.#repetitions.push(repetition);
  }

  #dictionaryIsPoor(size: number): boolean {
    const strings = this.#entries - this.#statistics.nulls;
    return (
      this.#values.index >= PAGE_BYTES || (strings >= DICTIONARY_TRIAL && size > MAX_DISTINCT_SHARE * strings)
    );
  }

  #endPage(): void {
    const indexed = this.#indexes.length > 0;
    const page = new PageBuffer();
    page.appendLevels(this.#repetitions, this.#leaf.repetition);
    page.appendLevels(this.#definitions, this.#leaf.definition);
    if (indexed) {
      page.appendDictionaryIndexes(this.#indexes, this.#dictionary!.size);
    } else if (!this.#dictionary) {
      page.appendBytes(this.#values.getBytes());
      this.#values = new PageBuffer(this.#values.index);
    }
    const encoding = indexed ? "RLE_DICTIONARY" : "PLAIN";
    const levels = { definition_level_encoding: "RLE", repetition_level_encoding: "RLE" } as const;
    const data_page_header = { num_values: this.#definitions.length, encoding, ...levels } as const;
    this.#encodings.add(encoding);
    this.#pages.push(this.#seal(page, { type: "DATA_PAGE", data_page_header }));
    [this.#definitions, this.#repetitions, this.#indexes] = [[], [], []];
  }

  #endDictionary(): void {
    const dictionary_page_header = { num_values: this.#dictionary!.size, encoding: "PLAIN" } as const;
    if (dictionary_page_header.num_values > 0) {
      this.#encodings.add("PLAIN");
      this.#dictionaryPage = this.#seal(this.#values, { type: "DICTIONARY_PAGE", dictionary_page_header });
    }
    this.#dictionary = undefined;
    this.#values = new PageBuffer(0);
  }

  /** Compresses a page and puts its header in front. */
  #seal(page: PageBuffer, header: Omit<PageHeader, `${string}_page_size`>): Uint8Array {
    const body = this.#compressor.compress(page.getBytes());
    const head = new PageBuffer();
    const sizes = { uncompressed_page_size: page.index, compressed_page_size: body.length };
    writePageHeader(head, { ...header, ...sizes, crc: crc32(body) | 0 });
    this.#uncompressedBytes += head.index + page.index;
    return Buffer.concat([head.getBytes(), body]);
  }
}
