import type { ComponentChildren } from "preact";
import { api } from "../../api/calls";
import type { V1ListWorkloadsResponse, V1Workload, V1WorkloadAdvice } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, money, number } from "../../lib/format";
import { useParam } from "../../lib/location";
import { useOrder } from "../../lib/order";
import { amount, pasteable, type Resource } from "../../lib/resources";
import { DAY, now, seconds } from "../../lib/time";
import { NamespaceChoice, useNamespace, useOwnNamespaces } from "../../shell/team";
import { Search } from "../../ui/controls";
import { Badge, Card, Page } from "../../ui/layout";
import { WorkloadLink } from "../../ui/links";
import { TokenPager } from "../../ui/pagers";
import { Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { AsOf } from "../usage/AsOf";
import { NoMatch, NoSamples } from "../usage/NoSamples";
import { MeasuredResourceChoice, useResource } from "../usage/view";
import { Held } from "./Held";

const nameColumns: Column<V1Workload>[] = [
  { title: "Namespace", class: "name extra", cell: ({ namespace }) => namespace },
  {
    title: "Workload",
    class: "name",
    order: "name",
    cell: ({ namespace, name, batch, lastOomKill }) => (
      <>
        <span class="soft narrow">{namespace}</span>
        <WorkloadLink namespace={namespace} name={name} /> {batch && <Badge tone="lent">Batch</Badge>}
        {now() - seconds(lastOomKill) < 7 * DAY && <Badge tone="bad">OOM kill</Badge>}
      </>
    ),
  },
  { title: "Replicas", class: "number extra", order: "replicas", cell: ({ replicas }) => number(replicas) },
];

/** Batch and jobs that have ended get no advice. */
const advised = (cell: (advice: V1WorkloadAdvice) => ComponentChildren) => (workload: V1Workload) =>
  workload.advice ? cell(workload.advice) : "–";

function columns(resource: Resource, { workloads = [], currency }: V1ListWorkloadsResponse): Column<V1Workload>[] {
  const { field, wire } = resource;
  const priced = workloads.some(({ advice }) => advice?.saving !== undefined);
  const saving: Column<V1Workload> = {
    title: "Worth a month",
    class: "number",
    order: "saving",
    cell: advised(({ saving }) => money(saving, currency)),
  };
  return [
    ...nameColumns,
    {
      title: "Requested",
      class: "number extra",
      order: "requested",
      cell: ({ requests }) => pasteable(resource, requests?.[field]),
    },
    {
      title: "Used",
      class: "number extra",
      order: "used",
      cell: ({ usage, batch }) => (batch ? "–" : pasteable(resource, usage?.[field])),
    },
    {
      title: "Recommended",
      class: "number",
      order: "recommended",
      cell: advised(({ recommended, held }) => (
        <span class="advised">
          {held?.includes(wire) && <Held />} {pasteable(resource, recommended?.[field])}
        </span>
      )),
    },
    {
      title: "Frees",
      class: priced ? "number extra" : "number",
      order: "freed",
      cell: advised(({ freed }) => amount(resource, freed)),
    },
    ...(priced ? [saving] : []),
  ];
}

export function WorkloadList() {
  const resource = useResource();
  const filters = { nameContains: useParam("q").trim(), namespace: useNamespace(), ...useOrder(), orderResource: resource.wire };
  const own = useOwnNamespaces();
  const pageToken = useParam("page");
  const query = useQuery(api.workloads({ ...filters, withAdvice: true, pageSize: 50, pageToken }), { every: () => 60 });
  const narrowed = filters.nameContains || filters.namespace || pageToken;
  return (
    <Page
      title="Workloads"
      note={
        query.data &&
        `${count(query.data.totalSize, "workload")}. Requests and the last day's mean usage are of one pod. What all pods free is saved only as far as nodes go.`
      }
      tools={<MeasuredResourceChoice measured={query.data?.workloads?.map(({ usage }) => usage) ?? []} />}
    >
      <AsOf time={query.data?.asOf} />
      <Card>
        <div class="tools">
          <Search label="Search by name" param="q" />
          {own ? <NamespaceChoice /> : <Search label="Namespace, in full" param="namespace" />}
        </div>
        <Loaded query={query}>
          {(data) => {
            const { workloads = [] } = data;
            if (workloads.length > 0) return <Table label="Workloads" rows={workloads} columns={columns(resource, data)} />;
            return narrowed ? <NoMatch of="workloads" /> : <NoSamples of="workloads" />;
          }}
        </Loaded>
        <TokenPager key={JSON.stringify(filters)} param="page" next={query.data?.nextPageToken} />
      </Card>
    </Page>
  );
}
