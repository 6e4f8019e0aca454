import type { V1Repack, V1RepackLoad, V1RepackNode } from "../../api/schema";
import { count, percent } from "../../lib/format";
import { Badge, Card, Meter, type Tone } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { type Column, PagedTable } from "../../ui/Table";

function Load({ load: { pods, requested, bound } = {}, tone }: { load: V1RepackLoad | undefined; tone: Tone }) {
  if (!pods) return <Badge tone="good">Empty</Badge>;
  return (
    <div class="load">
      <Meter tone={tone} share={requested} tick={bound || undefined} />
      <span class="soft">
        {count(pods, "pod")} · {percent(requested)} requested{bound ? ` · bound ${percent(bound)}` : ""}
      </span>
    </div>
  );
}

export function Loads({ repack: { nodes = [], finishedNodes, goal } }: { repack: V1Repack }) {
  if (nodes.length === 0) return null;
  const finished = new Set(finishedNodes);
  const columns: Column<V1RepackNode>[] = [
    {
      title: "Node",
      cell: ({ name = "" }) => (
        <>
          <NodeLink name={name} /> {finished.has(name) && <Badge tone="good">{goal === "balance" ? "Relieved" : "Freed"}</Badge>}
        </>
      ),
    },
    { title: "Before", cell: ({ before }) => <Load load={before} tone="requested" /> },
    { title: "After", cell: ({ after }) => <Load load={after} tone="lent" /> },
  ];
  return (
    <Card
      title="Before and after"
      note="The nodes that it touches. A bar is the fullest resource's requests, and its tick the bound."
    >
      <PagedTable label="Before and after" param="nodes" size={10} rows={nodes} columns={columns} />
    </Card>
  );
}
