import { api, type Subject } from "../../api/calls";
import type { V1PastBound, V1Resources } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { sentence } from "../../lib/format";
import { useParam } from "../../lib/location";
import { quantity } from "../../lib/resources";
import { type Span, soFar, spans, unlessZero } from "../../lib/series";
import { DAY, floorTo, HOUR, moment, now, rfc3339, seconds } from "../../lib/time";
import { Chart } from "../../ui/Chart";
import { Card } from "../../ui/layout";
import type { Line } from "../../ui/plot";
import { Empty, Loaded } from "../../ui/states";
import { explain, qualifyBound } from "./evidence";
import { RangeChoice, useRange, useResource } from "./view";

interface Props {
  subject: Subject;
  note: string;
  requests?: V1Resources;
  capacity?: V1Resources;
  pastBounds?: V1PastBound[];
  /** The last sample of a stale node or a silent cluster. The history then ends there, and the forecast is the one of that moment. */
  staleSince?: string;
}

/** The history of a node or a workload, and its forecast. */
export function Usage({ subject, note, requests, capacity, pastBounds, staleSince }: Props) {
  const [resource, range, container] = [useResource(), useRange(), useParam("container")];
  const present = staleSince ? seconds(staleSince) : now();
  const start = floorTo(present - range.past, HOUR);
  const end = staleSince && rfc3339(present + range.step);
  const fromLastSample = staleSince ? true : undefined;
  const history = useQuery(api.history(subject, { container, start: rfc3339(start), end, step: `${range.step}s` }));
  // By the hour, so that the bounds to come compare with those that were given.
  const forecast = useQuery(api.forecast(subject, { container, fromLastSample, horizon: `${range.ahead}s`, step: `${HOUR}s` }));
  // What "headroom forecast" gives. A whole day has more chances of a peak than any of its hours.
  const nextDay = useQuery(api.forecast(subject, { container, fromLastSample, horizon: `${DAY}s`, step: `${DAY}s` }));
  const evidence = forecast.data?.evidence?.find((evidence) => evidence.resource === resource.wire);

  const past = (field: "mean" | "max" | "batchMean") =>
    soFar(
      spans(history.data?.points, range.step, resource, (p) => p[field]),
      staleSince,
    );
  const peaks = past("max");
  const coming = spans(forecast.data?.points, HOUR, resource, (p) => p.bound);
  const given = spans(pastBounds, HOUR, resource, (p) => p.bound).filter((span) => span.start >= start && span.start < present);
  const misses = (pastBounds ?? [])
    .flatMap((bound) => bound.misses ?? [])
    .filter((miss) => miss.resource === resource.wire && seconds(miss.time) >= start)
    .map(({ time, peak = 0 }): Span => ({ start: seconds(time), end: seconds(time) + 1, value: peak }));
  const dayBound = nextDay.data?.bound?.[resource.field];
  const dayStart = seconds(nextDay.data?.points?.[0]?.time);
  const dayLine =
    dayBound === undefined ? [] : [{ start: dayStart, end: dayStart + Math.min(DAY, range.ahead), value: dayBound }];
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
    { label: "Next day's bound", tone: "bound", look: "dashed", spans: dayLine },
    { label: "Over the bound", tone: "bad", look: "dots", spans: misses },
    { label: staleSince ? "Requested then" : "Requested now", tone: "requested", look: "dashed", spans: level(requests) },
    { label: "Capacity", tone: "requested", spans: level(capacity) },
  ];

  return (
    <Card title={`${resource.label} history and forecast`} note={note} tools={<RangeChoice />}>
      <Loaded query={{ ...history, loading: history.loading || forecast.loading || nextDay.loading }}>
        {() =>
          peaks.length + coming.length === 0 ? (
            <Empty title="No samples in this range">
              Choose a longer range or another resource, or check that its agent runs.
            </Empty>
          ) : (
            <Chart label={`${resource.label} history and forecast`} lines={lines} resource={resource} asOf={staleSince} />
          )
        }
      </Loaded>
      {forecast.error && <p class="soft">There is no forecast. {sentence(forecast.error.message)}</p>}
      {dayBound !== undefined && (
        <p>
          {staleSince ? `The bound for the 24 hours from ${moment(staleSince)} is ` : "The bound for the next 24 hours is "}
          <strong>{quantity(resource, dayBound)}</strong>
          {evidence && qualifyBound(evidence)}.
        </p>
      )}
      {evidence && <p class="soft">{explain(evidence)}</p>}
    </Card>
  );
}
