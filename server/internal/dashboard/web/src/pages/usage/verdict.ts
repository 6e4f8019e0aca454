import type { V1Score } from "../../api/schema";

export type Verdict = "unknown" | "within" | "chance" | "above";

/** Compares misses with the risk. A few too many are to be expected: up to two standard deviations of independent hours. */
export function verdict({ windows = 0, misses = 0, risk = 0 }: V1Score): Verdict {
  if (windows === 0) return "unknown";
  const expected = windows * risk;
  if (misses <= expected) return "within";
  return misses <= Math.ceil(expected + 2 * Math.sqrt(expected * (1 - risk))) ? "chance" : "above";
}
