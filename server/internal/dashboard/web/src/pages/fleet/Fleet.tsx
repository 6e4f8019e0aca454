import { api } from "../../api/calls";
import type { V1ClusterSummary, V1Fleet, V1FleetCluster, V1Resources } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, money, number, sentence } from "../../lib/format";
import { useParam } from "../../lib/location";
import { amount, cpu, lentResources, quantity, type Resource } from "../../lib/resources";
import { HOUR, moment, now, seconds } from "../../lib/time";
import { Search } from "../../ui/controls";
import { Badge, Card, Page, Stat } from "../../ui/layout";
import { Empty, Loaded, Notice } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";
import { ResourceChoice, useResource } from "../usage/view";

type Pick = (summary: V1ClusterSummary) => V1Resources | undefined;

function Name({ name, unreachable, notes = [] }: V1FleetCluster) {
  return (
    <>
      {name} {unreachable && <Badge tone="bad">Unreachable</Badge>}
      {(unreachable ? [unreachable] : notes).map((text) => (
        <p key={text} class="soft">
          {sentence(text)}
        </p>
      ))}
    </>
  );
}

function columns(resource: Resource): Column<V1FleetCluster>[] {
  const of = (pick: Pick) => (cluster: V1FleetCluster) => amount(resource, pick(cluster.summary ?? {}));
  const [hours, used] = resource === cpu ? (["Core-hours", "usedCoreHours"] as const) : (["GiB-hours", "usedGibHours"] as const);
  return [
    { title: "Cluster", class: "name", cell: Name },
    { title: "Idle", class: "number", cell: of((s) => s.idle) },
    { title: "Lent", class: "number extra", cell: of((s) => s.lent) },
    { title: "Batch uses", class: "number extra", cell: of((s) => s.batchUsed) },
    { title: `${hours}, 30 days`, class: "number extra", cell: ({ summary }) => number(summary?.savings?.[used]) },
    { title: "Saved", class: "number extra", cell: ({ summary }) => money(summary?.savings?.money?.saved, summary?.currency) },
    { title: "Earned", class: "number extra", cell: ({ summary }) => money(summary?.savings?.earned, summary?.currency) },
    {
      title: "Freeable nodes",
      class: "number",
      cell: ({ gain }) => (gain ? `${number(gain.freeableNodes)} of ${number(gain.nodes)}` : number(undefined)),
    },
  ];
}

/** Adds up what is known, and is unknown only if nothing is. */
function total(values: (number | undefined)[]): number | undefined {
  const known = values.filter((value) => value !== undefined);
  return known.length > 0 ? known.reduce((a, b) => a + b) : undefined;
}

function Report({ fleet: { time, clusters = [] }, resource }: { fleet: V1Fleet; resource: Resource }) {
  const wanted = useParam("name");
  const rows = clusters.filter(({ name = "" }) => name.includes(wanted));
  const sum = (pick: Pick) => quantity(resource, total(clusters.map((c) => pick(c.summary ?? {})?.[resource.field])));
  const away = clusters.filter((c) => c.unreachable).length;
  return (
    <>
      {now() - seconds(time) > HOUR && (
        <Notice tone="warn">
          <p>
            This report is from {moment(time)}. <code>headroom fleet --publish --every 10m</code> keeps it current.
          </p>
        </Notice>
      )}
      <div class="stats">
        <Stat label="Idle" tone="idle" value={sum((s) => s.idle)} />
        <Stat label="Lent" tone="lent" value={sum((s) => s.lent)} />
        <Stat label="Batch uses" tone="used" value={sum((s) => s.batchUsed)} />
        <Stat label="Freeable nodes" tone="good" value={number(total(clusters.map((c) => c.gain?.freeableNodes)))} />
      </div>
      <Card
        title={`${count(clusters.length, "cluster")}${away > 0 ? `, ${number(away)} unreachable` : ""}`}
        note={`As of ${moment(time)}. First come those that a repack by requests would gain the most from.`}
        tools={<Search label="Name" param="name" />}
      >
        {rows.length > 0 ? (
          <PagedTable label="Clusters" param="page" size={25} rows={rows} columns={columns(resource)} />
        ) : (
          <Empty title="No clusters match">Try a shorter name.</Empty>
        )}
      </Card>
    </>
  );
}

export function Fleet() {
  const [query, resource] = [useQuery(api.fleet()), useResource(lentResources)];
  return (
    <Page title="Fleet" note="Your clusters side by side" tools={<ResourceChoice options={lentResources} />}>
      <Loaded query={query}>
        {({ fleet }) =>
          fleet ? (
            <Report fleet={fleet} resource={resource} />
          ) : (
            <Card>
              <Empty title="No report yet">
                <code>headroom fleet --publish</code> reads the clusters of your kubeconfig, or with <code>--karmada</code>{" "}
                Karmada's members, and shows them here. It changes nothing in them.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
