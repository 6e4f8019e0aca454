import type { V1Baseline, V1GetSavingsResponse } from "../../api/schema";
import { number, percent, ratio } from "../../lib/format";
import { type Bar, Bars } from "../../ui/Bars";
import { Card, Meter, Stat } from "../../ui/layout";
import { daysToChart } from "./days";
import { measureOf } from "./measure";

function describe({ firstDay, lastDay, chosen, nodes }: V1Baseline) {
  const size = nodes === undefined ? "" : `, with a mean of ${number(nodes, 1)} ${number(nodes, 1) === "1" ? "node" : "nodes"}`;
  return `The baseline is ${firstDay} to ${lastDay}, ${chosen ? "as an admin chose" : "the first days of history"}${size}.`;
}

/** What the nodes cost, beside what they would have cost without Headroom. */
export function Costs({ data }: { data: V1GetSavingsResponse }) {
  const { of, amount } = measureOf(data);
  const total = of(data.total);
  if (!total) return null;
  return (
    <>
      <div class="stats">
        <Stat label="Saved" tone="good" value={amount(total.saved)}>
          <span class="soft">
            {amount(total.fit)} by fitting, {amount(total.repack)} by repacking
            {!data.total?.money && `. That is ${number(data.total?.coreHours?.saved, 1)} core-hours.`}
          </span>
        </Stat>
        <Stat label="Actual cost" tone="used" value={amount(total.actual)}>
          <Meter tone="used" share={ratio(total.actual, total.without)} />
          <span class="soft">
            {percent(ratio(total.actual, total.without))} of {amount(total.without)} without Headroom
          </span>
        </Stat>
        <Stat label="Growth in demand" tone="requested" value={amount(total.growth)}>
          <span class="soft">On top of {amount(total.baseline)} for the baseline. It is no part of the saving.</span>
        </Stat>
      </div>
      {data.baseline && <p class="soft">{describe(data.baseline)}</p>}
      <CostByDay data={data} />
    </>
  );
}

function CostByDay({ data }: { data: V1GetSavingsResponse }) {
  const { of, amount } = measureOf(data);
  const days = daysToChart(data, (row) => of(row) !== undefined);
  const bars = days.map(({ day, row }): Bar => {
    const costs = of(row);
    const layers: Bar["layers"] = [
      { value: costs?.without, tone: "good" },
      { value: costs?.actual, tone: "used" },
    ];
    return { name: day, text: costs ? `${amount(costs.actual)}, and ${amount(costs.saved)} saved` : "no samples", layers };
  });
  const most = Math.max(...bars.map((bar) => bar.layers[0]?.value ?? 0));
  const legend = (
    <span class="legend">
      <span class="key used">Actual</span>
      <span class="key good">Saved</span>
    </span>
  );
  return (
    <Card title="Cost by day" note={legend}>
      <Bars
        label="Cost by day"
        bars={bars}
        caption={`The highest bar is ${amount(most)}.`}
        ticks={[...new Set([days[0]?.day ?? "", data.lastDay ?? ""])]}
      />
    </Card>
  );
}
