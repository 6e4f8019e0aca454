import type { V1PlanSpec } from "../../api/schema";

/** Quotes all but plain words. YAML 1.1, which kubectl reads, takes "22:00" for a number and "on" or "n" for a boolean. */
function scalar(value: unknown): string {
  if (typeof value === "string" && /^[a-z][\w./-]*$/i.test(value) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(value))
    return value;
  // JSON leaves these as they are, but to YAML they are line breaks or not printable.
  return JSON.stringify(value).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

const isNested = (value: unknown): value is object =>
  typeof value === "object" && value !== null && Object.keys(value).length > 0;

function lines(value: object): string[] {
  if (Array.isArray(value))
    return value.flatMap((item) => (isNested(item) ? lines(item) : [scalar(item)]).map((line, i) => (i ? "  " : "- ") + line));
  return Object.entries(value).flatMap(([key, field]) => {
    if (!isNested(field)) return [`${scalar(key)}: ${scalar(field)}`];
    if (Array.isArray(field) && !field.some(isNested)) return [`${scalar(key)}: [${field.map(scalar).join(", ")}]`];
    return [`${scalar(key)}:`, ...lines(field).map((line) => `  ${line}`)];
  });
}

/** A SharePlan object, for "kubectl apply" or "headroom plan". Its "edit -f" replaces only the version, if there is one. */
export function manifest(name: string, spec: V1PlanSpec, version?: string): string {
  const metadata = version ? { name, annotations: { "headroom.dev/based-on": version } } : { name };
  return `${lines({ apiVersion: "headroom.dev/v1alpha1", kind: "SharePlan", metadata, spec }).join("\n")}\n`;
}
