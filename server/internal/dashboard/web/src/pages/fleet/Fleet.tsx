import { api } from "../../api/calls";
import type { V1ClusterSummary, V1Fleet, V1FleetCluster, V1Resources } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, money, number, sentence } from "../../lib/format";
import { useParam } from "../../lib/location";
import { useOrder } from "../../lib/order";
import { amount, cpu, lentResources, quantity, type Resource } from "../../lib/resources";
import { HOUR, moment, now, seconds } from "../../lib/time";
import { Search } from "../../ui/controls";
import { Badge, Card, Page, Stat } from "../../ui/layout";
import { Empty, Loaded, Notice } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";
import { ResourceChoice, useResource } from "../usage/view";
import { type SortValue, sorted } from "./order";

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

type SortedColumn = Column<V1FleetCluster> & { order: string; value: SortValue };

/** The report is ranked by what a repack gains, and comes in this order. */
const ranking = "-gain";

function gainColumn(savingUnit: string): SortedColumn {
  const value = ({ gain }: V1FleetCluster) => (savingUnit ? gain?.saving : gain?.freeableCores);
  return {
    title: savingUnit ? `Repack saves, ${savingUnit}` : "Freeable cores",
    class: "number",
    order: "gain",
    value,
    cell: (cluster) => (savingUnit ? money(value(cluster)) : number(value(cluster))),
  };
}

function columnsOf(resource: Resource, savingUnit: string): SortedColumn[] {
  const amountOf = (pick: Pick) => ({
    value: ({ summary = {} }: V1FleetCluster) => pick(summary)?.[resource.field],
    cell: ({ summary = {} }: V1FleetCluster) => amount(resource, pick(summary)),
  });
  const moneyOf = (pick: (summary: V1ClusterSummary) => number | undefined) => ({
    value: ({ summary = {} }: V1FleetCluster) => pick(summary),
    cell: ({ summary = {} }: V1FleetCluster) => money(pick(summary), summary.currency),
  });
  const [hours, used] = resource === cpu ? (["Core-hours", "usedCoreHours"] as const) : (["GiB-hours", "usedGibHours"] as const);
  const usedHours = ({ summary }: V1FleetCluster) => summary?.savings?.[used];
  return [
    { title: "Cluster", class: "name", order: "name", value: ({ name }) => name, cell: Name },
    gainColumn(savingUnit),
    {
      title: "Freeable nodes",
      class: "number",
      order: "nodes",
      value: ({ gain }) => gain?.freeableNodes,
      cell: ({ gain }) => (gain ? `${number(gain.freeableNodes)} of ${number(gain.nodes)}` : number(undefined)),
    },
    { title: "Idle", class: "number extra", order: "idle", ...amountOf((s) => s.idle) },
    { title: "Lent", class: "number extra", order: "lent", ...amountOf((s) => s.lent) },
    { title: "Batch uses", class: "number extra", order: "batch", ...amountOf((s) => s.batchUsed) },
    { title: `${hours}, 30 days`, class: "number extra", order: "hours", value: usedHours, cell: (c) => number(usedHours(c)) },
    { title: "Saved", class: "number extra", order: "saved", ...moneyOf((s) => s.savings?.money?.saved) },
    { title: "Earned", class: "number extra", order: "earned", ...moneyOf((s) => s.savings?.earned) },
  ];
}

/** Says which clusters the totals leave out. */
function Omissions({ clusters }: { clusters: V1FleetCluster[] }) {
  const reached = clusters.filter((c) => !c.unreachable);
  const unreachable = clusters.length - reached.length;
  const silent = reached.filter((c) => !c.summary).length;
  const unplanned = reached.filter((c) => !c.gain).length;
  if (unreachable + silent + unplanned === 0) return null;
  return (
    <Notice tone="warn">
      <p>
        {unreachable > 0 && `The totals leave out ${count(unreachable, "unreachable cluster")}. `}
        {silent > 0 && `Idle, lent and batch leave out ${count(silent, "cluster")} without figures from Headroom. `}
        {unplanned > 0 && `Freeable nodes leave out ${count(unplanned, "cluster")} for which no repack was planned.`}
      </p>
    </Notice>
  );
}

/** Adds up what is known, and is unknown only if nothing is. */
function total(values: (number | undefined)[]): number | undefined {
  const known = values.filter((value) => value !== undefined);
  return known.length > 0 ? known.reduce((a, b) => a + b) : undefined;
}

function Report({ fleet: { time, clusters = [], savingUnit = "" }, resource }: { fleet: V1Fleet; resource: Resource }) {
  const wanted = useParam("name").trim().toLowerCase();
  const { orderBy, descending } = useOrder(ranking);
  const columns = columnsOf(resource, savingUnit);
  const matching = clusters.filter(({ name = "" }) => name.toLowerCase().includes(wanted));
  const sortColumn = columns.find(({ order }) => order === orderBy);
  const rows = sortColumn ? sorted(matching, sortColumn.value, descending) : matching;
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
      <Omissions clusters={clusters} />
      <Card
        title={`${count(clusters.length, "cluster")}${away > 0 ? `, ${number(away)} unreachable` : ""}`}
        note={`As of ${moment(time)}. The gains are those of a repack by requests.`}
        tools={<Search label="Name" param="name" />}
      >
        {rows.length > 0 ? (
          <PagedTable label="Clusters" param="page" size={25} rows={rows} columns={columns} usualOrder={ranking} />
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
