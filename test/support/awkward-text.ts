/** Text that CSV and JSON must quote or escape, for exchanges with other engines. */
export const AWKWARD_TEXT = [
  "plain",
  "a, b; c",
  'say "hi"',
  "two\nlines",
  " padded ",
  "ø€🦊",
  "C:\\temp",
  "a\tb",
  "-1.5",
];
