// Converts between a label selector and the text that kubectl takes. The server checks the labels themselves.
import type { V1PlanRequirement, V1PlanSelector } from "../../api/schema";

export function formatSelector({ matchLabels = {}, matchExpressions = [] }: V1PlanSelector = {}): string {
  const expressions = matchExpressions.map(({ key, operator = "", values = [] }) => {
    if (operator === "Exists") return key;
    return operator === "DoesNotExist" ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(",")})`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join(", ");
}

/** Gives undefined for text that is no selector, so that a slip never selects every node. */
export function parseSelector(text: string): V1PlanSelector | undefined {
  const labels = new Map<string, string>();
  const matchExpressions: V1PlanRequirement[] = [];
  // A comma inside brackets separates values.
  for (const term of text.trim() ? text.split(/,(?![^(]*\))/) : []) {
    const [, not, key, sign, value = "", set, values = ""] =
      /^(!?)\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w\s.,-]*)\))?$/.exec(term.trim()) ?? [];
    if (!key || (not && (sign || set))) return undefined;
    if (set)
      matchExpressions.push({ key, operator: set === "in" ? "In" : "NotIn", values: values.split(",").map((v) => v.trim()) });
    else if (!sign) matchExpressions.push({ key, operator: not ? "DoesNotExist" : "Exists" });
    else if (sign === "!=" || labels.has(key))
      matchExpressions.push({ key, operator: sign === "!=" ? "NotIn" : "In", values: [value] });
    else labels.set(key, value);
  }
  return { matchLabels: Object.fromEntries(labels), matchExpressions };
}
