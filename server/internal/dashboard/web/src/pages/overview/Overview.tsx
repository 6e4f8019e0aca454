import { api } from "../../api/calls";
import type { V1GetOverviewResponse } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number } from "../../lib/format";
import { useView } from "../../lib/location";
import { amount, type Resource } from "../../lib/resources";
import { href } from "../../lib/route";
import { soFar, spans, unlessZero } from "../../lib/series";
import { HOUR } from "../../lib/time";
import { Chart } from "../../ui/Chart";
import { Card, Heading, Page } from "../../ui/layout";
import type { Line } from "../../ui/plot";
import { Empty, Loaded, Notice } from "../../ui/states";
import { AsOf } from "../usage/AsOf";
import { NoSamples } from "../usage/NoSamples";
import { Scores } from "../usage/Scores";
import { MeasuredResourceChoice, RangeChoice, shortRanges, useRange, useResource } from "../usage/view";
import { HeatMap } from "./HeatMap";
import { Money, unsized } from "./Money";
import { Totals } from "./Totals";

export function Overview() {
  const range = useRange(shortRanges);
  const query = useQuery(api.overview({ past: `${range.past}s` }), { every: (data) => (data?.forecastPending ? 3 : 30) });
  return (
    <Page title="Overview">
      <Loaded query={query}>
        {(data) => {
          const hasNodes = Boolean(data.nodes || data.staleNodes);
          return (
            <>
              <AsOf time={data.asOf} />
              <StaleWarning data={data} />
              {(hasNodes || data.assessment) && <Money data={data} />}
              {hasNodes ? <ClusterUsage data={data} /> : <NoSamples of="nodes" />}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function ClusterUsage({ data }: { data: V1GetOverviewResponse }) {
  const [resource, range] = [useResource(), useRange(shortRanges)];
  const { nodes, lendingNodes = 0, capacity, idle, used, hours, asOf } = data;
  const sizes = `capacity ${amount(resource, capacity)}${unsized(data)} · ${asOf ? "idle then" : "idle"} ${amount(resource, idle)}`;
  return (
    <>
      <Heading
        as="h2"
        title="Usage"
        note={nodes ? `${count(nodes, "node")}, ${number(lendingNodes)} lending · ${sizes}` : undefined}
        tools={
          <>
            <MeasuredResourceChoice measured={[used, hours?.at(-1)?.used]} />
            <RangeChoice options={shortRanges} />
          </>
        }
      />
      {Boolean(nodes) && <Totals data={data} resource={resource} />}
      <div class="split">
        <Trend data={data} resource={resource} />
        <Scores scores={data.scores} />
      </div>
      <HeatMap resource={resource} range={range} />
    </>
  );
}

interface Props {
  data: V1GetOverviewResponse;
  resource: Resource;
}

function Trend({ data: { hours, forecast, forecastPending, asOf }, resource }: Props) {
  const past = (field: "requested" | "used" | "batchUsed" | "bound") =>
    soFar(
      spans(hours, HOUR, resource, (hour) => hour[field]),
      asOf,
    );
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
        <Chart label={title} lines={lines} resource={resource} height={250} asOf={asOf} />
      ) : (
        <Empty title="No samples in this range">Choose a longer one, or check that the agents run.</Empty>
      )}
    </Card>
  );
}

function StaleWarning({ data: { staleNodes = 0, removedNodes = 0 } }: { data: V1GetOverviewResponse }) {
  const view = useView();
  if (staleNodes === removedNodes) return null;
  return (
    <Notice tone="warn">
      <p>
        The totals leave out{" "}
        <a href={href(["nodes"], { ...view, state: "stale" })}>{count(staleNodes - removedNodes, "stale node")}</a>. Check the
        agents there.
      </p>
    </Notice>
  );
}
