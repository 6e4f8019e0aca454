import { api } from "../../api/calls";
import type { V1Workload } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number } from "../../lib/format";
import { useParam } from "../../lib/location";
import { amount, cpu, memory } from "../../lib/resources";
import { NamespaceChoice, useNamespace, useOwnNamespaces } from "../../shell/team";
import { Search } from "../../ui/controls";
import { Badge, Card, Page } from "../../ui/layout";
import { WorkloadLink } from "../../ui/links";
import { TokenPager } from "../../ui/pagers";
import { Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { NoMatch, NoSamples } from "../usage/NoSamples";

const columns: Column<V1Workload>[] = [
  { title: "Namespace", class: "name", cell: ({ namespace }) => namespace },
  {
    title: "Workload",
    class: "name",
    cell: ({ namespace, name, batch }) => (
      <>
        <WorkloadLink namespace={namespace} name={name} /> {batch && <Badge tone="lent">Batch</Badge>}
      </>
    ),
  },
  { title: "Replicas", class: "number extra", cell: ({ replicas }) => number(replicas) },
  { title: "CPU request", class: "number extra", cell: ({ requests }) => amount(cpu, requests) },
  { title: "Memory request", class: "number extra", cell: ({ requests }) => amount(memory, requests) },
];

export function WorkloadList() {
  const filters = { nameContains: useParam("q").trim(), namespace: useNamespace() };
  const own = useOwnNamespaces();
  const pageToken = useParam("page");
  const query = useQuery(api.workloads({ ...filters, pageSize: 50, pageToken }));
  const narrowed = filters.nameContains || filters.namespace || pageToken;
  return (
    <Page title="Workloads" note={query.data && `${count(query.data.totalSize, "workload")}. Requests are those of one pod.`}>
      <Card>
        <div class="tools">
          <Search label="Search by name" param="q" />
          {own ? <NamespaceChoice /> : <Search label="Namespace, in full" param="namespace" />}
        </div>
        <Loaded query={query}>
          {({ workloads = [] }) => {
            if (workloads.length > 0) return <Table label="Workloads" rows={workloads} columns={columns} />;
            return narrowed ? <NoMatch of="workloads" /> : <NoSamples of="workloads" />;
          }}
        </Loaded>
        <TokenPager key={JSON.stringify(filters)} param="page" next={query.data?.nextPageToken} />
      </Card>
    </Page>
  );
}
