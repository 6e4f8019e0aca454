import { api } from "../../api/calls";
import type { V1GetSavingsResponse } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { money, number, percent, ratio } from "../../lib/format";
import { setParams, useChoice, useParam } from "../../lib/location";
import { cpu, lentResources } from "../../lib/resources";
import { DAY, now } from "../../lib/time";
import { type Bar, Bars } from "../../ui/Bars";
import { Choice } from "../../ui/controls";
import { Card, Meter, Page, Stat } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { ResourceChoice, useResource } from "../usage/view";
import { Breakdown } from "./Breakdown";
import { dayOf, daysBetween } from "./days";

const period = (days: number) => ({ id: `${days}d`, label: `${days} days`, days });
const periods = [period(7), period(30), period(90), period(365)] as const;

export function Savings() {
  const [from, to, chosen] = [useParam("from"), useParam("to"), useChoice("range", periods, periods[1])];
  const days = { firstDay: from || dayOf(now() - (chosen.days - 1) * DAY), lastDay: to || dayOf(now()) };
  const query = useQuery(api.savings({ ...days, by: "day" }), { every: () => 60 });
  const date = (label: string, param: string, value: string) => (
    <input
      type="date"
      aria-label={label}
      value={value}
      // A date is empty while it is being typed, and must not be overwritten then.
      onChange={({ currentTarget: { value } }) =>
        value && setParams({ from: days.firstDay, to: days.lastDay, [param]: value, page: "" }, "replaceState")
      }
    />
  );
  return (
    <Page
      title="Savings"
      note="What nodes offered and batch used, by UTC day"
      tools={
        <>
          <Choice
            label="Range"
            param="range"
            options={periods}
            value={from || to ? undefined : chosen}
            clears={{ from: "", to: "" }}
          />
          {date("First day", "from", days.firstDay)}
          {date("Last day", "to", days.lastDay)}
        </>
      }
    >
      <Loaded query={query}>
        {(data) =>
          data.rows?.length ? (
            <>
              <Totals data={data} />
              <ByDay data={data} />
              <Breakdown days={days} />
            </>
          ) : (
            <Empty title="Nothing was lent in these days">
              Choose other days, or make a <a href="#/plans">share plan</a> and label a Job <code>headroom.dev/class: batch</code>
              .
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Totals({ data: { total = {}, prices } }: { data: V1GetSavingsResponse }) {
  const used = (label: string, unit: string, used: number | undefined, offered: number | undefined) => (
    <Stat label={label} tone="lent" value={`${number(used)} ${unit}`}>
      <Meter tone="lent" share={ratio(used, offered)} />
      <span class="soft">
        {offered ? `${percent(ratio(used, offered))} of ${number(offered)} offered` : "No offer was recorded"}
      </span>
    </Stat>
  );
  return (
    <div class="stats">
      <Stat label="Earned back" tone="good" value={money(total.earned, prices?.currency)}>
        {prices ? (
          <span class="soft">
            At {money(prices.coreHour, "", 6)} a core-hour and {money(prices.gibHour, "", 6)} a GiB-hour
          </span>
        ) : (
          <span class="soft">
            Start the server with <code>--price cpu=0.03,memory=0.004</code>
          </span>
        )}
      </Stat>
      {used("CPU used by batch", "core-hours", total.usedCoreHours, total.offeredCoreHours)}
      {used("Memory used by batch", "GiB-hours", total.usedGibHours, total.offeredGibHours)}
    </div>
  );
}

function ByDay({ data: { rows = [], firstDay, lastDay } }: { data: V1GetSavingsResponse }) {
  const isCPU = useResource(lentResources) === cpu;
  const unit = isCPU ? "core-hours" : "GiB-hours";
  const byDay = new Map(rows.map((row) => [row.day, row]));
  const all = daysBetween(firstDay, lastDay, 366);
  // The days before lending began are left out, down to a week.
  const days = all.slice(
    Math.max(
      0,
      Math.min(
        all.findIndex((day) => byDay.has(day)),
        all.length - 7,
      ),
    ),
  );
  const bars = days.map((day): Bar => {
    // The server leaves out a day on which nothing was offered or used.
    const row = byDay.get(day) ?? {};
    const [offered = 0, used = 0] = isCPU ? [row.offeredCoreHours, row.usedCoreHours] : [row.offeredGibHours, row.usedGibHours];
    const layers: Bar["layers"] = [
      { value: offered, tone: "idle" },
      { value: used, tone: "lent" },
    ];
    return { name: day, text: `${number(used)} ${unit} used, of ${number(offered)} offered`, layers };
  });
  const most = Math.max(...bars.flatMap((bar) => bar.layers.map((layer) => layer.value ?? 0)));
  const note = (
    <span class="legend">
      <span class="key idle">Offered</span>
      <span class="key lent">Used</span>
    </span>
  );
  return (
    <Card title="By day" note={note} tools={<ResourceChoice options={lentResources} />}>
      <Bars
        label="Savings by day"
        bars={bars}
        caption={`The highest bar is ${number(most)} ${unit}.`}
        ticks={[...new Set([days[0] ?? "", lastDay ?? ""])]}
      />
    </Card>
  );
}
