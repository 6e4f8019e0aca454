import type { V1GetSavingsResponse } from "../../api/schema";
import { money, number, percent, ratio } from "../../lib/format";
import { cpu, lentResources } from "../../lib/resources";
import { type Bar, Bars } from "../../ui/Bars";
import { Card, Meter, Stat } from "../../ui/layout";
import { Empty } from "../../ui/states";
import { ResourceChoice, useResource } from "../usage/view";
import { daysToChart } from "./days";
import { wasLent } from "./measure";

interface Props {
  data: V1GetSavingsResponse;
  /** Whether the answer is of the whole cluster, and so has the offers too. */
  ofAll: boolean;
}

export function Lending({ data, ofAll }: Props) {
  if (wasLent(data.total)) {
    return (
      <>
        <Totals data={data} ofAll={ofAll} />
        <ByDay data={data} ofAll={ofAll} />
      </>
    );
  }
  if (!ofAll) return null;
  return (
    <Empty title="Nothing was lent in these days">
      Make a <a href="#/plans">share plan</a>, and label a Job <code>headroom.dev/class: batch</code>.
    </Empty>
  );
}

function Totals({ data: { total = {}, currency }, ofAll }: Props) {
  const used = (label: string, unit: string, used: number | undefined, offered: number | undefined) => (
    <Stat label={label} tone="lent" value={`${number(used)} ${unit}`}>
      {ofAll && (
        <>
          <Meter tone="lent" share={ratio(used, offered)} />
          <span class="soft">
            {offered ? `${percent(ratio(used, offered))} of ${number(offered)} offered` : "No offer was recorded"}
          </span>
        </>
      )}
    </Stat>
  );
  return (
    <div class="stats">
      <Stat label="Earned back" tone="good" value={money(total.earned, currency)}>
        <span class="soft">What batch used, at its nodes' prices. It is no part of the saving.</span>
      </Stat>
      {used("CPU used by batch", "core-hours", total.usedCoreHours, total.offeredCoreHours)}
      {used("Memory used by batch", "GiB-hours", total.usedGibHours, total.offeredGibHours)}
    </div>
  );
}

function ByDay({ data, ofAll }: Props) {
  const isCPU = useResource(lentResources) === cpu;
  const unit = isCPU ? "core-hours" : "GiB-hours";
  const days = daysToChart(data, wasLent);
  const bars = days.map(({ day, row = {} }): Bar => {
    const [offered = 0, used = 0] = isCPU ? [row.offeredCoreHours, row.usedCoreHours] : [row.offeredGibHours, row.usedGibHours];
    const layers: Bar["layers"] = [
      { value: offered, tone: "idle" },
      { value: used, tone: "lent" },
    ];
    return { name: day, text: `${number(used)} ${unit} used${ofAll ? `, of ${number(offered)} offered` : ""}`, layers };
  });
  const most = Math.max(...bars.flatMap((bar) => bar.layers.map((layer) => layer.value ?? 0)));
  const note = (
    <span class="legend">
      {ofAll && <span class="key idle">Offered</span>}
      <span class="key lent">Used</span>
    </span>
  );
  return (
    <Card title="Lent by day" note={note} tools={<ResourceChoice options={lentResources} />}>
      <Bars
        label="Lent by day"
        bars={bars}
        caption={`The highest bar is ${number(most)} ${unit}.`}
        ticks={[...new Set([days[0]?.day ?? "", data.lastDay ?? ""])]}
      />
    </Card>
  );
}
