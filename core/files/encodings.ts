/** Whether line breaks, quotes and delimiters can be found in the raw bytes, starting from any offset. */
export const isSplittableEncoding = (encoding: string) => /^(utf-8|windows-|iso-8859-)/.test(encoding);
