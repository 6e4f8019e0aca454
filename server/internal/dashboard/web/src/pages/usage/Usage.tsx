import { api, type Subject } from "../../api/calls";
import type { V1Evidence, V1PastBound, V1Resources } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { number, percent, sentence } from "../../lib/format";
import { useParam } from "../../lib/location";
import { type Span, soFar, spans, unlessZero } from "../../lib/series";
import { DAY, floorTo, HOUR, now, rfc3339, withLocalTimes } from "../../lib/time";
import { Chart } from "../../ui/Chart";
import { Card } from "../../ui/layout";
import type { Line } from "../../ui/plot";
import { Empty, Loaded } from "../../ui/states";
import { RangeChoice, useRange, useResource } from "./view";

interface Props {
  subject: Subject;
  note: string;
  requests?: V1Resources;
  capacity?: V1Resources;
  pastBounds?: V1PastBound[];
}

const bases = {
  BASIS_UNSPECIFIED: "",
  BASIS_NONE: "Usage is unknown, stale or too short, and no requests are known.",
  BASIS_REQUESTS: "Usage is unknown, stale or too short, so requests count as used in full.",
  BASIS_HISTORY: "",
  BASIS_WORKLOAD: "The node is new, so its forecast rests on its workloads' pods on other nodes.",
};

function explain({ basis = "BASIS_UNSPECIFIED", history, risk, notes = [] }: V1Evidence) {
  const days = Number.parseFloat(history ?? "0") / DAY;
  const source =
    bases[basis] || `The forecast rests on ${days >= 2 ? `${number(days, 0)} days` : `${number(24 * days, 1)} h`} of history.`;
  return [source, `A peak exceeds the bound with a risk of ${percent(risk)}.`, ...notes.map(sentence).map(withLocalTimes)].join(
    " ",
  );
}

/** The history of a node or a workload, and its forecast. */
export function Usage({ subject, note, requests, capacity, pastBounds }: Props) {
  const [resource, range, container] = [useResource(), useRange(), useParam("container")];
  const start = floorTo(now() - range.past, HOUR);
  const history = useQuery(api.history(subject, { container, start: rfc3339(start), step: `${range.step}s` }));
  // By the hour, so that the bounds to come compare with those that were given.
  const forecast = useQuery(api.forecast(subject, { container, horizon: `${range.ahead}s`, step: `${HOUR}s` }));
  const evidence = forecast.data?.evidence?.find((evidence) => evidence.resource === resource.wire);

  const past = (field: "mean" | "max" | "batchMean") => soFar(spans(history.data?.points, range.step, resource, (p) => p[field]));
  const peaks = past("max");
  const coming = spans(forecast.data?.points, HOUR, resource, (p) => p.bound);
  const given = spans(pastBounds, HOUR, resource, (p) => p.bound).filter((span) => span.start >= start);
  const boundAt = new Map(given.map((span) => [span.start, span.value]));
  const misses = peaks
    .filter((peak) => peak.value > (boundAt.get(floorTo(peak.start, HOUR)) ?? Infinity))
    .map((peak) => ({ ...peak, end: peak.start + 1 }));
  const level = (of: V1Resources | undefined): Span[] => {
    const [value, end] = [of?.[resource.field], (coming.at(-1) ?? peaks.at(-1))?.end];
    return value && end ? [{ start, end, value }] : [];
  };

  const lines: Line[] = [
    { label: "Mean", tone: "used", look: "area", spans: past("mean") },
    { label: "Peak", tone: "peak", spans: peaks },
    { label: "Batch", tone: "lent", over: "Mean", stacked: true, spans: unlessZero(past("batchMean")) },
    { label: "Expected", tone: "used", look: "dashed", spans: spans(forecast.data?.points, HOUR, resource, (p) => p.expected) },
    { label: "Bound", tone: "bound", stepped: true, over: "Expected", spans: [...given, ...coming] },
    { label: "Over the bound", tone: "bad", look: "dots", spans: misses },
    { label: "Requested now", tone: "requested", look: "dashed", spans: level(requests) },
    { label: "Capacity", tone: "requested", spans: level(capacity) },
  ];

  return (
    <Card title={`${resource.label} history and forecast`} note={note} tools={<RangeChoice />}>
      <Loaded query={{ ...history, loading: history.loading || forecast.loading }}>
        {() =>
          peaks.length + coming.length === 0 ? (
            <Empty title="No samples in this range">
              Choose a longer range or another resource, or check that its agent runs.
            </Empty>
          ) : (
            <Chart label={`${resource.label} history and forecast`} lines={lines} resource={resource} />
          )
        }
      </Loaded>
      {forecast.error && <p class="soft">There is no forecast. {sentence(forecast.error.message)}</p>}
      {evidence && <p class="soft">{explain(evidence)}</p>}
    </Card>
  );
}
