// Numbers for people. Each function takes undefined, since an absent value is unknown and never zero.

export const unknown = "unknown";

const formats = new Map<number, Intl.NumberFormat>();

/** Has about three significant digits by default, and all those before the point. */
export function number(value: number | undefined, decimals?: number): string {
  if (value === undefined || !Number.isFinite(value)) return unknown;
  const size = Math.abs(value);
  const digits = decimals ?? (size >= 100 ? 0 : size >= 10 ? 1 : size >= 0.1 ? 2 : 3);
  const format = formats.get(digits) ?? new Intl.NumberFormat("en", { maximumFractionDigits: digits, signDisplay: "negative" });
  formats.set(digits, format);
  return format.format(value).replace("-", "−");
}

/** Takes a share from 0 to 1. */
export function percent(share: number | undefined): string {
  if (share === undefined) return unknown;
  return `${number(100 * share, share >= 0.1 ? 0 : share >= 0.01 ? 1 : 2)}%`;
}

export function ratio(part: number | undefined, whole: number | undefined): number | undefined {
  return part === undefined || !whole ? undefined : part / whole;
}

/** Gives "1 node" or "5,000 nodes". */
export function count(n: number | undefined, noun: string): string {
  return `${number(n ?? 0, 0)} ${noun}${n === 1 ? "" : "s"}`;
}

export function money(value: number | undefined, currency = ""): string {
  if (value === undefined) return unknown;
  return `${value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "negative" })} ${currency}`.trim();
}

/** Gives whole units unless the amount is small, as an assessment does. */
export function roundMoney(value: number | undefined, currency = ""): string {
  return value === undefined || Math.abs(value) < 100 ? money(value, currency) : `${number(value, 0)} ${currency}`.trim();
}

/** Makes a sentence of one of the server's messages. */
export function sentence(text = ""): string {
  return text.replace(/^[a-z]+(?= )/, (word) => word.charAt(0).toUpperCase() + word.slice(1)).replace(/[^.!?]$/, "$&.");
}
