import { api } from "../../api/calls";
import type { V1ContainerRecommendation, V1Recommendation } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count } from "../../lib/format";
import { allResources, pasteable, quantity, type Resource, resourcesIn } from "../../lib/resources";
import { withLocalTimes } from "../../lib/time";
import { Command } from "../../ui/Command";
import { Card } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { basis, fitting, isHeld, manifest } from "./advice";
import { Held } from "./Held";

type Row = V1ContainerRecommendation & { resource: Resource };

const evidenceOf = ({ evidence, resource }: Row) => evidence?.find((e) => e.resource === resource.wire);
const figure = (field: "requests" | "recommended" | "startup") => (row: Row) =>
  pasteable(row.resource, row[field]?.[row.resource.field]);

const columns: Column<Row>[] = [
  { title: "Container", cell: ({ name, resource }) => `${name || "Whole pod"} · ${resource.label}` },
  { title: "Now", class: "number", cell: figure("requests") },
  {
    title: "Recommended",
    class: "number",
    cell: (row) => (
      <span class="advised">
        {isHeld(row, row.resource) && <Held />} {figure("recommended")(row)}
      </span>
    ),
  },
  { title: "Start-up", class: "number", cell: figure("startup") },
  { title: "Based on", class: "extra", cell: (row) => basis(evidenceOf(row)) },
  { title: "Fitting", class: "extra", cell: (row) => fitting(row, row.resource) },
];

/** Why a figure is not simply what usage suggests: a short history, a kill, throttling or a node's size. */
function reasons(rows: Row[]) {
  return rows.flatMap((row) => {
    const { name, resource } = row;
    const notes = evidenceOf(row)?.notes ?? [];
    return notes.map((note) => (
      <p class="soft" key={`${name} ${resource.id} ${note}`}>
        {name || "Whole pod"} · {resource.label}: {withLocalTimes(note)}.
      </p>
    ));
  });
}

function outcome({ freed, replicas }: V1Recommendation) {
  const changes = allResources.flatMap((resource) => {
    const value = freed?.[resource.field];
    return value
      ? [`${value > 0 ? "free" : "add"} ${quantity(resource, Math.abs(value))}${resource.id === "disk" ? " of disk" : ""}`]
      : [];
  });
  return (
    changes.length > 0 && (
      <p>
        Across {count(replicas, "replica")}, these would{" "}
        <strong>
          {changes
            .join(" and ")
            .replace(/ and (free|add)/g, (and, verb) => (changes.every((c) => c.startsWith(verb)) ? " and" : and))}
        </strong>
        .
      </p>
    )
  );
}

export function Recommendation({ namespace, workload }: { namespace: string; workload: string }) {
  const query = useQuery(api.recommendations({ namespace, workload, withFitting: true }), { every: () => 300 });
  return (
    <Card title="Recommended requests" note="For each replica, from the usage of the busiest. Start-up is for its first minutes.">
      <Loaded query={query}>
        {({ recommendations }) => {
          const found = recommendations?.find((r) => r.workload === workload);
          if (!found) return <Empty title="No recommendation">Batch workloads and ended jobs get none.</Empty>;
          const rows = (found.containers ?? []).flatMap((container) =>
            resourcesIn(container.recommended).map((resource) => ({ ...container, resource })),
          );
          const text = manifest(found.containers ?? []);
          return (
            <>
              <Table label="Recommended requests" rows={rows} columns={columns} />
              {outcome(found)}
              {reasons(rows)}
              <p class="soft">
                Fitting is what a new pod would get if its namespace opted in, by the samples alone.{" "}
                <code>headroom recommend</code> also reads the cluster's autoscalers, LimitRanges and opt-outs.
              </p>
              {text && (
                <details>
                  <summary>For the pod's template</summary>
                  <Command text={text} />
                  <p class="soft">
                    <code>headroom recommend --patches DIR</code> also minds limits, HPAs and quotas.
                  </p>
                </details>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
