// What the sample logs have in common: one shop's visitors, over one week.
const WEEK_START = Date.UTC(2025, 2, 3);
const WEEK_SECONDS = 7 * 86_400;

export const AGENTS = [
  "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:135.0) Gecko/20100101 Firefox/135.0",
  "Mozilla/5.0 (iPhone; CPU iPhone OS 18_3 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
  "curl/8.12.1",
];

export const timeInWeek = (fraction) => WEEK_START + 1000 * Math.floor(fraction * WEEK_SECONDS);
export const addressOf = (visitor) => `10.${(visitor >> 16) & 255}.${(visitor >> 8) & 255}.${visitor & 255}`;
export const asLines = (entries) => `${entries.join("\n")}\n`;
