import { api } from "../../api/calls";
import type { V1ContainerRecommendation, V1Recommendation } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count } from "../../lib/format";
import { amount, lentResources, quantity, type Resource } from "../../lib/resources";
import { Card } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";

type Row = V1ContainerRecommendation & { resource: Resource };

const columns: Column<Row>[] = [
  { title: "Container", cell: ({ name, resource }) => `${name || "Whole pod"} · ${resource.label}` },
  { title: "Now", class: "number", cell: ({ resource, requests }) => amount(resource, requests) },
  { title: "Recommended", class: "number", cell: ({ resource, recommended }) => amount(resource, recommended) },
];

function outcome({ freed, replicas }: V1Recommendation) {
  const changes = lentResources.flatMap((resource) => {
    const value = freed?.[resource.field];
    return value ? [`${value > 0 ? "free" : "add"} ${quantity(resource, Math.abs(value))}`] : [];
  });
  return (
    changes.length > 0 && (
      <p>
        Across {count(replicas, "replica")}, these would{" "}
        <strong>{changes.join(" and ").replace(/^(\w+)( .* and) \1/, "$1$2")}</strong>.
      </p>
    )
  );
}

export function Recommendation({ namespace, workload }: { namespace: string; workload: string }) {
  const query = useQuery(api.recommendations({ namespace, workload }), { every: () => 300 });
  return (
    <Card title="Recommended requests" note="Enough for any replica's bound in the next 24 hours">
      <Loaded query={query}>
        {({ recommendations }) => {
          const found = recommendations?.find((r) => r.workload === workload);
          if (!found) return <Empty title="No recommendation">It takes a pod with samples of its usage.</Empty>;
          const rows = (found.containers ?? []).flatMap((container) =>
            lentResources.map((resource) => ({ ...container, resource })),
          );
          return (
            <>
              <Table label="Recommended requests" rows={rows} columns={columns} />
              {outcome(found)}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
