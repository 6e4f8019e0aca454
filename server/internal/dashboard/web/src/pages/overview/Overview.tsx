import type { ComponentChildren } from "preact";
import { api } from "../../api/calls";
import type { V1GetOverviewResponse, V1Resources } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number, percent, ratio } from "../../lib/format";
import { amount, lentResources, type Resource } from "../../lib/resources";
import { soFar, spans, unlessZero } from "../../lib/series";
import { HOUR } from "../../lib/time";
import { Chart } from "../../ui/Chart";
import { Card, Meter, Page, Stat, type Tone } from "../../ui/layout";
import type { Line } from "../../ui/plot";
import { Empty, Loaded, Notice } from "../../ui/states";
import { NoSamples } from "../usage/NoSamples";
import { Scores } from "../usage/Scores";
import { RangeChoice, ResourceChoice, shortRanges, useRange, useResource } from "../usage/view";
import { HeatMap } from "./HeatMap";

export function Overview() {
  const [resource, range] = [useResource(lentResources), useRange(shortRanges)];
  const query = useQuery(api.overview({ past: `${range.past}s` }), { every: (data) => (data?.forecastPending ? 3 : 30) });
  const { nodes, lendingNodes = 0, capacity, idle } = query.data ?? {};
  const sizes = `capacity ${amount(resource, capacity)} · idle ${amount(resource, idle)}`;
  return (
    <Page
      title="Overview"
      note={nodes ? `${count(nodes, "node")}, ${number(lendingNodes)} lending · ${sizes}` : undefined}
      tools={
        <>
          <ResourceChoice options={lentResources} />
          <RangeChoice options={shortRanges} />
        </>
      }
    >
      <Loaded query={query}>
        {(data) =>
          data.nodes || data.staleNodes ? (
            <>
              <StaleWarning data={data} />
              <Totals data={data} resource={resource} />
              <div class="split">
                <Trend data={data} resource={resource} />
                <Scores scores={data.scores} />
              </div>
              <HeatMap resource={resource} range={range} />
            </>
          ) : (
            <NoSamples of="nodes" />
          )
        }
      </Loaded>
    </Page>
  );
}

interface Props {
  data: V1GetOverviewResponse;
  resource: Resource;
}

function Totals({ data, resource }: Props) {
  function total(label: string, tone: Tone, of: V1Resources | undefined, detail: (share: string) => ComponentChildren) {
    const share = ratio(of?.[resource.field], data.capacity?.[resource.field]);
    return (
      <Stat label={label} tone={tone} value={amount(resource, of)}>
        <Meter tone={tone} share={share} />
        <span class="soft">{share === undefined ? "Not known for any node" : detail(percent(share))}</span>
      </Stat>
    );
  }

  return (
    <div class="stats">
      {total("Requested", "requested", data.requested, (share) => `${share} of capacity`)}
      {total("Used", "used", data.used, (share) => `${share} of capacity, without batch`)}
      {total("Forecast", "bound", data.bound, (share) => `${share}, as the next hour's bound`)}
      {total("Lent", "lent", data.lent, () =>
        data.lendingNodes ? `Batch uses ${amount(resource, data.batchUsed)}` : <a href="#/plans">See the share plans</a>,
      )}
    </div>
  );
}

function Trend({ data: { hours, forecast, forecastPending }, resource }: Props) {
  const past = (field: "requested" | "used" | "batchUsed" | "bound") =>
    soFar(spans(hours, HOUR, resource, (hour) => hour[field]));
  const bounds = [...past("bound"), ...spans(forecast, HOUR, resource, (p) => p.bound)];
  const lines: Line[] = [
    { label: "Requested", tone: "requested", stepped: true, spans: past("requested") },
    { label: "Used", tone: "used", look: "area", spans: past("used") },
    { label: "Batch", tone: "lent", over: "Used", stacked: true, spans: unlessZero(past("batchUsed")) },
    { label: "Expected", tone: "used", look: "dashed", spans: spans(forecast, HOUR, resource, (p) => p.expected) },
    { label: "Bound", tone: "bound", over: "Expected", spans: bounds.sort((a, b) => a.start - b.start) },
  ];
  const title = `${resource.label} of the cluster`;
  return (
    <Card
      title={title}
      note={forecastPending ? "The forecast is being worked out…" : "Hourly means, and the sum of the nodes' bounds"}
    >
      {lines.some((line) => line.spans.length > 0) ? (
        <Chart label={title} lines={lines} resource={resource} height={250} />
      ) : (
        <Empty title="No samples in this range">Choose a longer one, or check that the agents run.</Empty>
      )}
    </Card>
  );
}

function StaleWarning({ data: { staleNodes = 0, removedNodes = 0 } }: { data: V1GetOverviewResponse }) {
  if (staleNodes === removedNodes) return null;
  return (
    <Notice tone="warn">
      <p>
        The totals leave out {count(staleNodes - removedNodes, "stale node")}. Check the agents there;{" "}
        <a href="#/nodes">the list</a> marks them.
      </p>
    </Notice>
  );
}
