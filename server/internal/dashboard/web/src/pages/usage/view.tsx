// The resource and the range in view, which several pages keep in their links.
import type { V1Resources } from "../../api/schema";
import { useChoice } from "../../lib/location";
import { allResources, disk, type Resource, resourcesIn } from "../../lib/resources";
import { DAY, HOUR } from "../../lib/time";
import { Choice } from "../../ui/controls";

export interface Range {
  id: string;
  label: string;
  /** In seconds: how far back, how far ahead, and the length of a point. */
  past: number;
  ahead: number;
  step: number;
}

const day: Range = { id: "24h", label: "24 h", past: DAY, ahead: 12 * HOUR, step: HOUR / 12 };
const twoDays: Range = { id: "48h", label: "48 h", past: 2 * DAY, ahead: DAY, step: HOUR / 4 };
const week: Range = { id: "7d", label: "7 days", past: 7 * DAY, ahead: 2 * DAY, step: HOUR };
const month: Range = { id: "28d", label: "28 days", past: 28 * DAY, ahead: 7 * DAY, step: HOUR };

export const shortRanges = [day, twoDays, week] as const;
export const allRanges = [day, twoDays, week, month] as const;

export const useResource = (options: readonly [Resource, ...Resource[]] = allResources) => useChoice("resource", options);
export const useRange = (options: readonly [Range, ...Range[]] = allRanges) => useChoice("range", options, twoDays);

export function ResourceChoice({ options }: { options: readonly [Resource, ...Resource[]] }) {
  return <Choice label="Resource" param="resource" options={options} value={useResource(options)} />;
}

/** Offers disk only if one of the measured amounts has it, or the link names it. */
export function MeasuredResourceChoice({ measured }: { measured: (V1Resources | undefined)[] }) {
  return <ResourceChoice options={useResource() === disk ? allResources : resourcesIn(...measured)} />;
}

export function RangeChoice({ options = allRanges }: { options?: readonly [Range, ...Range[]] }) {
  return <Choice label="Range" param="range" options={options} value={useRange(options)} />;
}
