import type { V1FleetCluster } from "../../api/schema";

/** What a column sorts by. Undefined is unknown. */
export type SortValue = (cluster: V1FleetCluster) => number | string | undefined;

/** Sorts either way with the unknown values last. Equal ones keep the report's order. */
export function sorted(clusters: V1FleetCluster[], value: SortValue, descending: boolean): V1FleetCluster[] {
  return clusters.toSorted((first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
    const order = Number(a > b) - Number(a < b);
    return descending ? -order : order;
  });
}
