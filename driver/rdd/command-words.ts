import { show } from "../../core/record-error.ts";
import { at, type Site } from "../../core/site.ts";

const PIECE = /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^\s'"\\]+)/gs;
const WORD = new RegExp(`(?:${PIECE.source})+`, "gs");

/** A command as a program and its arguments. Quotes and backslashes work as in a shell, and nothing is expanded. */
export function commandWords(site: Site, command: string | readonly string[]): string[] {
  if (typeof command === "string" && command.replace(WORD, "").trim() !== "") {
    throw new TypeError(at(site, `the command has an unclosed quote: ${show(command)}`));
  }
  const words = typeof command === "string" ? (command.match(WORD) ?? []).map(unquote) : command;
  if (Array.isArray(words) && words.length > 0) return words.map(String);
  throw new TypeError(at(site, `the command must be a string or an array of words, not ${show(command)}`));
}

const unquote = (word: string) =>
  word.replace(
    PIECE,
    (_, single, double, escaped, bare) => single ?? double?.replace(/\\(["\\])/g, "$1") ?? escaped ?? bare,
  );
