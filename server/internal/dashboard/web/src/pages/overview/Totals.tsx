import type { ComponentChildren } from "preact";
import type { V1ComparableTotals, V1GetOverviewResponse } from "../../api/schema";
import { count, number, percent, ratio } from "../../lib/format";
import { amount, disk, quantity, type Resource } from "../../lib/resources";
import { Meter, Stat, type Tone } from "../../ui/layout";

/** The figures of the moment. All shares are of the same nodes. */
export function Totals({ data, resource }: { data: V1GetOverviewResponse; resource: Resource }) {
  const same = data.comparable?.find((totals) => totals.resource === resource.wire) ?? {};
  const reasons = whyLeftOut(same, resource);
  const whyNotLent = data.asOf ? "That was then, and is not lent." : "Disk is not lent.";

  function total(label: string, tone: Tone, value: number | undefined, detail: (share: string) => ComponentChildren) {
    const share = ratio(value, same.capacity);
    const lacking = value === undefined ? "Not known for any node" : "The capacity is not known";
    return (
      <Stat label={label} tone={tone} value={quantity(resource, value)}>
        <Meter tone={tone} share={share} />
        <span class="soft">{share === undefined ? lacking : detail(percent(share))}</span>
      </Stat>
    );
  }

  return (
    <>
      <div class="stats">
        {total("Requested", "requested", same.requested, (share) => `${share} of capacity`)}
        {total("Used", "used", same.used, (share) => `${share} of capacity, without batch`)}
        {total("Forecast", "bound", same.bound, (share) => `${share}, as the next hour's bound`)}
        {resource === disk || data.asOf
          ? total("Idle", "idle", data.idle?.[resource.field], (share) => `${share} of capacity. ${whyNotLent}`)
          : total("Lent", "lent", data.lent?.[resource.field], () =>
              data.lendingNodes ? `Batch uses ${amount(resource, data.batchUsed)}` : <a href="#/plans">See the share plans</a>,
            )}
      </div>
      {reasons.length > 0 && (
        <p class="soft">
          These figures are of {number(same.nodes)} of {count(data.nodes, "node")}. They leave out {reasons.join(", and ")}. All
          nodes together use {amount(resource, data.used)}.
        </p>
      )}
    </>
  );
}

function whyLeftOut({ withoutUsage, withoutBound, withoutCapacity }: V1ComparableTotals, resource: Resource): string[] {
  const reasons: [number | undefined, string][] = [
    [withoutUsage, `without samples of ${resource.id === "cpu" ? "CPU" : resource.id}`],
    [withoutBound, "with too little history for a forecast"],
    [withoutCapacity, "without a known capacity"],
  ];
  return reasons.flatMap(([nodes, why]) => (nodes ? [`${number(nodes)} ${why}`] : []));
}
