// What a chart says of its forecast. A risk is promised only where the forecast rests on usage.
import type { V1Evidence } from "../../api/schema";
import { percent, sentence } from "../../lib/format";
import { duration, withLocalTimes } from "../../lib/time";

const restsOnUsage = ({ basis }: V1Evidence) => basis === "BASIS_HISTORY" || basis === "BASIS_WORKLOAD";

/** The words that follow the amount of a bound. */
export function qualifyBound(evidence: V1Evidence): string {
  if (restsOnUsage(evidence)) return `, at a risk of ${percent(evidence.risk)}`;
  return evidence.basis === "BASIS_REQUESTS" ? ", going by requests" : ", but that is not reliable";
}

export function explain(evidence: V1Evidence): string {
  const notes = (evidence.notes ?? []).map(sentence).map(withLocalTimes);
  if (!restsOnUsage(evidence)) return notes.join(" ");
  const source =
    evidence.basis === "BASIS_WORKLOAD"
      ? []
      : [`The forecast rests on ${duration(Number.parseFloat(evidence.history ?? "0"))} of history.`];
  const promise = `Each hour's peak exceeds its own bound with a risk of ${percent(evidence.risk)}.`;
  return [...source, promise, ...notes].join(" ");
}
