import { api } from "../../api/calls";
import type { V1PlanSpec, V1PreviewPlanResponse } from "../../api/schema";
import { once, useQuery } from "../../api/useQuery";
import { count, number, sentence } from "../../lib/format";
import { lentResources } from "../../lib/resources";
import { spans } from "../../lib/series";
import { HOUR } from "../../lib/time";
import { Chart } from "../../ui/Chart";
import { Card } from "../../ui/layout";
import type { Line } from "../../ui/plot";
import { Empty, Loaded, Notice } from "../../ui/states";
import { ResourceChoice, useResource } from "../usage/view";
import { withLabels } from "./wording";

/** Replays last week under a draft whenever typing pauses. That also has the server check it. */
export function Preview({ spec, problem }: { spec: V1PlanSpec | undefined; problem: string | undefined }) {
  const query = useQuery(spec && api.previewPlan(spec), { ...once, delay: 0.4 });
  const mistake = problem ?? (query.error?.status === 400 ? sentence(withLabels(query.error.message)) : undefined);
  return (
    <Card title="Preview" note="What it would have lent last week" tools={<ResourceChoice options={lentResources} />}>
      {mistake ? <Notice tone="warn">{mistake}</Notice> : <Loaded query={query}>{(data) => <Result data={data} />}</Loaded>}
    </Card>
  );
}

function Result({ data: { hours, coreHours, gibHours, selectedNodes = 0, replayedNodes = 0 } }: { data: V1PreviewPlanResponse }) {
  const resource = useResource(lentResources);
  const idle = spans(hours, HOUR, resource, (hour) => hour.idle);
  const lines: Line[] = [
    { label: "Idle", tone: "requested", stepped: true, spans: idle },
    { label: "Lent", tone: "lent", look: "area", stepped: true, spans: spans(hours, HOUR, resource, (hour) => hour.lent) },
  ];
  if (selectedNodes === 0) return <Empty title="It selects no node">Compare its labels with those on a node's page.</Empty>;
  if (idle.length === 0)
    return <Empty title="No history to replay">It selects {count(selectedNodes, "node")}, without enough samples yet.</Empty>;
  return (
    <>
      <dl class="facts large">
        <div>
          <dt>Core-hours</dt>
          <dd>{number(coreHours)}</dd>
        </div>
        <div>
          <dt>GiB-hours</dt>
          <dd>{number(gibHours)}</dd>
        </div>
      </dl>
      <Chart label="Idle and lent last week" lines={lines} resource={resource} height={200} />
      <p class="soft">
        On {count(selectedNodes, "node")}, as if no other plan existed.
        {replayedNodes < selectedNodes && ` This is an estimate, scaled up from ${count(replayedNodes, "node")}.`}
      </p>
    </>
  );
}
