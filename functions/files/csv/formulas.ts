// A spreadsheet shows text after an apostrophe rather than run it. Text that already looks escaped gets
// another apostrophe, so that taking one off always gives the original.

const FORMULA = /^'*(?:[\t\r]|\s*[=+\-@＝＋－＠])/;
const NUMBER = /^'*[+-]?(?:\d[\d.,]*|\.\d+)(?:e[+-]?\d+)?%?$/i;

const isFormula = (text: string) => FORMULA.test(text) && !NUMBER.test(text);

export const escapeFormula = (text: string) => (isFormula(text) ? `'${text}` : text);

export const unescapeFormula = (text: string) => (text[0] === "'" && isFormula(text) ? text.slice(1) : text);
