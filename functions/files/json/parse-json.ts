import { randomUUID } from "node:crypto";

/** An integer needs this many digits to pass 2^53. */
const UNSAFE_DIGITS = 16;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*/g;

/** Marks the strings that stand for integers. No input can be expected to hold it. */
const BIGINT_MARK = randomUUID();

const isDigit = (code: number) => code >= 0x30 && code <= 0x39;

/** False only if `JSON.parse` would keep every integer. It looks at about one character in sixteen. */
export function mayHoldLargeInteger(text: string): boolean {
  for (let at = UNSAFE_DIGITS - 1; at < text.length; at += UNSAFE_DIGITS) {
    if (!isDigit(text.charCodeAt(at))) continue;
    let start = at;
    while (start > 0 && isDigit(text.charCodeAt(start - 1))) start--;
    while (at < text.length && isDigit(text.charCodeAt(at))) at++;
    if (at - start >= UNSAFE_DIGITS && text[start - 1] !== "." && text[start - 1] !== '"') return true;
  }
  return false;
}

/** `JSON.parse`, except that an integer which a number cannot be trusted with becomes a bigint. */
export function parseExactly(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!mayHoldLargeInteger(text)) return rounded;
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${BIGINT_MARK}${token}"` : token,
  );
  return marked === text ? rounded : revive(JSON.parse(marked));
}

function revive(value: unknown): unknown {
  if (typeof value === "string")
    return value.startsWith(BIGINT_MARK) ? BigInt(value.slice(BIGINT_MARK.length)) : value;
  if (typeof value !== "object" || value === null) return value;
  const members = value as Record<string, unknown>;
  for (const key of Object.keys(members)) members[key] = revive(members[key]);
  return value;
}
