import { api } from "../../api/calls";
import type { V1Node } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count } from "../../lib/format";
import { useParam, useView } from "../../lib/location";
import { amount, resourcesIn } from "../../lib/resources";
import { href } from "../../lib/route";
import { moment } from "../../lib/time";
import { Card, Page } from "../../ui/layout";
import { TokenPager } from "../../ui/pagers";
import { Empty, Loaded, Notice } from "../../ui/states";
import { Table } from "../../ui/Table";
import { AsOf } from "../usage/AsOf";
import { actions, decisionColumns } from "../usage/Decisions";
import { PeakHours } from "../usage/PeakHours";
import { Scores } from "../usage/Scores";
import { Usage } from "../usage/Usage";
import { MeasuredResourceChoice } from "../usage/view";
import { Residents } from "./Residents";
import { IdleCapacity, Quota } from "./Terms";

function summary({ pods, capacity, usage, lastSampleTime }: V1Node) {
  const sizes = resourcesIn(usage).map((resource) => `${resource.label} ${amount(resource, capacity)}`);
  return [...sizes, count(pods, "pod"), `last sample ${moment(lastSampleTime)}`].join(" · ");
}

export function NodePage({ names: [name = ""] }: { names: string[] }) {
  const query = useQuery(api.node(name));
  const score = useQuery(api.score(name), { every: () => 60 });
  return (
    <Page
      title={name}
      note={query.data?.node && summary(query.data.node)}
      tools={<MeasuredResourceChoice measured={[query.data?.node?.usage]} />}
    >
      <Loaded query={{ ...query, loading: query.loading || score.loading }}>
        {({ node = {}, asOf }) => (
          <>
            <AsOf time={asOf} />
            {node.stale && (
              <Notice tone="warn">
                <p>
                  This node is stale, so its requests count as used in full and it lends nothing. The chart has its history and
                  the forecast as of its last sample. Unless that history was imported, check the node's agent.
                </p>
              </Notice>
            )}
            <Usage
              subject={{ node: name }}
              note="Protected usage, with batch on top of it"
              requests={node.requests}
              capacity={node.capacity}
              pastBounds={score.data?.bounds}
              staleSince={node.stale || asOf ? node.lastSampleTime : undefined}
            />
            <div class="pair">
              <IdleCapacity node={node} asOf={asOf} />
              <Quota node={name} />
              <PeakHours subject={{ node: name }} />
              <Scores scores={node.scores} />
            </div>
            {node.lastSampleTime && <Residents node={name} asOf={node.lastSampleTime} />}
            <Actions node={name} />
            <Labels labels={Object.entries(node.labels ?? {})} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Actions({ node }: { node: string }) {
  const query = useQuery(api.decisions({ node, kinds: Object.keys(actions), pageSize: 10, pageToken: useParam("decisions") }));
  return (
    <Card title="Throttles and evictions">
      <Loaded query={query}>
        {({ decisions = [] }) =>
          decisions.length > 0 ? (
            <Table label="Throttles and evictions" rows={decisions} columns={decisionColumns} />
          ) : (
            <Empty title="None">The agent has not had to hold batch back on this node.</Empty>
          )
        }
      </Loaded>
      <TokenPager param="decisions" next={query.data?.nextPageToken} />
    </Card>
  );
}

function Labels({ labels }: { labels: [string, string][] }) {
  const view = useView();
  if (labels.length === 0) return null;
  return (
    <Card title="Labels">
      <div class="tools">
        {labels.map(([key, value]) => (
          <a key={key} class="tag" href={href(["nodes"], { ...view, labels: `${key}=${value}` })}>
            {key}={value}
          </a>
        ))}
      </div>
    </Card>
  );
}
