// A plan being edited. Edits lie over the stored spec, so whatever is not touched, or not even shown, stays as it is.
import type { V1PlanSpec } from "../../api/schema";
import { parseSelector } from "./selector";
import { labelOf } from "./wording";

export interface Draft {
  /** With the lists and the switch as edited. */
  spec: V1PlanSpec;
  /** What was typed into inputs, by path in the spec, such as "max.cpu". */
  typed: Record<string, string>;
  /** Whether the slots count. Without this, clearing the last slot would lend at all times. */
  scheduled: boolean;
}

export interface DraftProps {
  draft: Draft;
  onChange: (draft: Draft) => void;
}

type Tree = Record<string, unknown>;

const isTree = (value: unknown): value is Tree => typeof value === "object" && value !== null && !Array.isArray(value);
const isWholeNumber = (path: string) => /^(watermarks|pressure)\.|operationsPerSecond$/.test(path);

export const draftOf = (spec: V1PlanSpec): Draft => ({ spec, typed: {}, scheduled: Boolean(spec.slots?.length) });

/** What an input shows. */
export function textAt({ spec, typed }: Draft, path: string): string {
  return typed[path] ?? String(path.split(".").reduce<unknown>((at, key) => (isTree(at) ? at[key] : undefined), spec) ?? "");
}

function withValue(tree: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const fields = isTree(tree) ? tree : {};
  return { ...fields, [key]: withValue(fields[key], rest, value) };
}

/** Leaves out empty fields, which the API writes and manifests refuse. A label's value may be empty, and stays. */
function pruned(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(pruned);
  if (!isTree(value)) return value;
  const fields = Object.entries(value).map(([key, field]) => [key, key === "matchLabels" ? field : pruned(field)] as const);
  const isEmpty = (field: unknown) =>
    (field ?? "") === "" || (typeof field === "object" && Object.keys(field ?? {}).length === 0);
  return Object.fromEntries(fields.filter(([, field]) => !isEmpty(field)));
}

/** Gives the spec that a draft stands for, or else what is wrong. The server checks the rest. */
export function specOf({ spec, typed, scheduled }: Draft): { spec?: V1PlanSpec; problem?: string } {
  if (scheduled && !spec.slots?.length) return { problem: "Open at least one hour, or choose “Always”." };
  let tree: unknown = { ...spec, slots: scheduled ? spec.slots : [] };
  for (const [path, raw] of Object.entries(typed)) {
    const text = raw.trim();
    let value: unknown = text;
    if (path === "nodeSelector") {
      value = parseSelector(text);
      if (!value) return { problem: "Write the nodes' labels as in: pool=web, zone in (a,b), !gpu" };
    } else if (text && isWholeNumber(path)) {
      if (!/^\d{1,9}$/.test(text)) return { problem: `${labelOf(path)} must be a whole number.` };
      value = Number(text);
    }
    tree = withValue(tree, path.split("."), value);
  }
  return { spec: pruned(tree) as V1PlanSpec };
}
