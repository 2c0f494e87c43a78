// Numbers and names as people read them.

/** @type {[number, string][]} */
export const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];

export const KINDS = ["Cube", "Vector"];

/** @param {number | null | undefined} ns */
export function time(ns) {
  if (ns === null || ns === undefined) return "–";
  const unit = TIME_UNITS.find(([scale]) => Math.abs(ns) >= scale * 0.9995);
  if (!unit) return `${Math.round(ns)} ns`;
  const size = Math.abs(ns / unit[0]);
  const decimals = size < 9.995 ? 2 : size < 99.95 ? 1 : 0;
  return `${(ns / unit[0]).toFixed(decimals)} ${unit[1]}`;
}

/**
 * A sentence of the summary, which spells its times for a terminal.
 * @param {string} text
 */
export const prose = (text) => text.replace(/(\d) us\b/g, "$1 µs");

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/** @param {string} text */
export function signed(text) {
  const size = text.replace(/^-/, "");
  if (parseFloat(size) === 0) return size;
  return `${size === text ? "+" : "−"}${size}`;
}

/** @type {(number: number, one: string, many?: string) => string} */
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

/** @param {number} number */
export const launches = (number) => counted(number, "launch", "launches");

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @type {(text: string, most: number) => string} */
export const clip = (text, most) => (text.length > most ? `${text.slice(0, Math.max(0, most - 1))}…` : text);

/**
 * A path, whose end says most.
 * @type {(text: string, most: number) => string}
 */
export const clipStart = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

/** @param {unknown[]} items Those that are false are left out. */
export const lines = (...items) => items.filter(Boolean).join("\n");

/** @type {(numbers: number[], least?: number) => number} */
export const largest = (numbers, least = 0) => numbers.reduce((a, b) => Math.max(a, b), least);

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

/** @param {number[]} numbers */
export const ascendingSet = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);
