import type { V1Repack, V1RepackLoad, V1RepackNode } from "../../api/schema";
import { count, percent } from "../../lib/format";
import { Badge, Card, Meter, type Tone } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { type Column, PagedTable } from "../../ui/Table";
import { isCutShort, isLive, type Reached, reached } from "./outcome";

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

function Outcome({ node, state }: { node: V1RepackNode; state: Reached | undefined }) {
  if (!state || state.stage === "done") return <Load load={node.after} tone="lent" />;
  if (state.stage === "untouched") return <Badge>Unchanged</Badge>;
  return <span class="soft">{count(state.pods, "pod")}, after a part of its steps</span>;
}

export function Loads({ repack }: { repack: V1Repack }) {
  const { nodes = [], finishedNodes, goal } = repack;
  if (nodes.length === 0) return null;
  const finished = new Set(finishedNodes);
  const states = isCutShort(repack) ? reached(repack) : undefined;
  const hasBounds = nodes.some(({ before, after }) => before?.bound || after?.bound);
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
    { title: isLive(repack) ? "Planned" : "After", cell: (node) => <Outcome node={node} state={states?.get(node.name)} /> },
  ];
  return (
    <Card
      title="Before and after"
      note={`The nodes in its plan. A bar is the fullest resource's requests${hasBounds ? ", and its tick the bound" : ""}.`}
    >
      <PagedTable label="Before and after" param="nodes" size={10} rows={nodes} columns={columns} />
      {states && <p class="soft">This goes by the steps that are done. A pod of a step that was under way may have moved too.</p>}
    </Card>
  );
}
