import { api } from "../../api/calls";
import type { V1Placement } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { number, unknown } from "../../lib/format";
import { pasteable, type Resource } from "../../lib/resources";
import { floorTo, rfc3339, seconds } from "../../lib/time";
import { Badge, Card } from "../../ui/layout";
import { WorkloadLink } from "../../ui/links";
import { Empty, Loaded } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";
import { useResource } from "../usage/view";
import { isHeld } from "../workloads/advice";
import { Held } from "../workloads/Held";

type Resident = V1Placement & { pods: number };

const bucket = 300;

function byWorkload(pods: V1Placement[]): Resident[] {
  const found = new Map<string, Resident>();
  for (const pod of pods) {
    const workload = pod.workload || pod.pod;
    const key = `${pod.namespace}\n${workload}`;
    found.set(key, { ...pod, workload, pods: (found.get(key)?.pods ?? 0) + 1 });
  }
  return [...found].sort(([a], [b]) => a.localeCompare(b)).map(([, resident]) => resident);
}

/** Asks for one row at a time, so that a page of the table bounds the calls. */
function Recommended({ resident: { namespace, workload }, resource }: { resident: Resident; resource: Resource }) {
  const { data, loading, error } = useQuery(api.recommendations({ namespace, workload }), { every: () => 300 });
  const found = data?.recommendations?.find((r) => r.workload === workload);
  const text = pasteable(resource, found?.recommended?.[resource.field]);
  const held = found?.containers?.some((container) => isHeld(container, resource));
  return (
    <span aria-busy={loading} class={text === unknown ? "soft" : ""} title={error?.message}>
      {!loading && held && <Held />} {loading ? "…" : text}
    </span>
  );
}

function columns(resource: Resource): Column<Resident>[] {
  return [
    { title: "Namespace", class: "name extra", cell: ({ namespace }) => namespace },
    {
      title: "Workload",
      class: "name",
      cell: ({ namespace, workload }) => <WorkloadLink namespace={namespace} name={workload} />,
    },
    { title: "Pods", class: "number extra", cell: ({ pods }) => number(pods) },
    { title: "Requested", class: "number", cell: ({ requests }) => pasteable(resource, requests?.[resource.field]) },
    {
      title: "Recommended",
      class: "number",
      cell: (resident) =>
        resident.batch ? <Badge tone="lent">Batch</Badge> : <Recommended resident={resident} resource={resource} />,
    },
  ];
}

/** The workloads that had pods on a node at its last sample. */
export function Residents({ node, asOf }: { node: string; asOf: string }) {
  const resource = useResource();
  const query = useQuery(api.rollups({ node, start: rfc3339(floorTo(seconds(asOf), bucket) - bucket) }));
  return (
    <Card title="Recommended requests" note={`${resource.label} for each pod of the workloads on this node`}>
      <Loaded query={query}>
        {(parts) => {
          const rows = byWorkload(parts.flatMap(({ pods = [] }) => pods).filter((pod) => seconds(pod.end) > seconds(asOf)));
          if (rows.length === 0) return <Empty title="No pods">The samples of this node name none.</Empty>;
          return <PagedTable label="Workloads on this node" param="workloads" size={8} rows={rows} columns={columns(resource)} />;
        }}
      </Loaded>
    </Card>
  );
}
