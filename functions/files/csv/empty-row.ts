/** A line of nothing but delimiters and spaces, as a spreadsheet saves an empty row. */
export function isEmptyRow(line: string, delimiter: string): boolean {
  for (let at = 0; at < line.length; at++) {
    const character = line[at];
    if (character !== delimiter && character !== " " && character !== "\t") return false;
  }
  return true;
}
