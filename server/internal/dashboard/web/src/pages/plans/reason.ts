import { sentence } from "../../lib/format";
import { moment, withLocalTimes } from "../../lib/time";
import { withLabels } from "./wording";

/** Says why a plan or a quota is in its state and when that changes, with times in the browser's zone. */
export function lendingReason({ reason = "", nextChange }: { reason?: string; nextChange?: string }): string {
  const text = withLocalTimes(sentence(withLabels(reason)));
  return nextChange && !text.includes(moment(nextChange)) ? `${text} Next change: ${moment(nextChange)}.` : text;
}
