import type { V1GatheredWorkload, V1Repack, V1RepackBlocker, V1SmallerNode, V1StuckNode } from "../../api/schema";
import { number, sentence } from "../../lib/format";
import { Card } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { type Column, PagedTable, Table } from "../../ui/Table";

const nodeColumn: Column<{ node?: string }> = { title: "Node", class: "name", cell: ({ node }) => <NodeLink name={node} /> };

const blockerColumns: Column<V1RepackBlocker>[] = [
  { title: "Cause", cell: ({ what }) => what },
  { title: "Nodes", class: "number", cell: ({ nodes }) => number(nodes) },
  { title: "Pods", class: "number extra", cell: ({ pods }) => (pods ? number(pods) : "") },
  { title: "Such as", class: "name extra", cell: ({ example }) => example },
  { title: "Remedy", class: "tight", cell: ({ remedy }) => remedy },
  { title: "Alone, it frees", cell: ({ gain }) => gain },
];

const gatheredColumns: Column<V1GatheredWorkload>[] = [
  { title: "Workload", class: "name", cell: ({ owner }) => owner },
  { title: "Pods", class: "number", cell: ({ pods }) => number(pods) },
  nodeColumn,
];

const stuckColumns: Column<V1StuckNode>[] = [
  nodeColumn,
  { title: "Pod", class: "name", cell: ({ pod }) => pod },
  { title: "Why", class: "name", cell: ({ reason }) => sentence(reason) },
];

const smallerColumns: Column<V1SmallerNode>[] = [
  nodeColumn,
  { title: "Type that would do", cell: ({ type }) => type },
  { title: "Would save", class: "number", cell: ({ saving }) => saving },
];

function List<Row>({ title, ...table }: { title: string; param: string; rows: Row[]; columns: Column<Row>[] }) {
  if (table.rows.length === 0) return null;
  return (
    <Card title={title}>
      <PagedTable label={title} {...table} />
    </Card>
  );
}

/** What a plan leaves undone, and what would change that. */
export function Advice({ repack: { report = {}, stuck = [], goal } }: { repack: V1Repack }) {
  const { blockers = [], together = [], gathered = [], smaller = [] } = report;
  return (
    <>
      {blockers.length > 0 && (
        <Card title="What keeps nodes in use" note="A node or a pod may count for several causes.">
          <Table label="What keeps nodes in use" rows={blockers} columns={blockerColumns} />
          {together.map((line) => (
            <p key={line}>{line}</p>
          ))}
        </Card>
      )}
      <List title="Workloads that end on one node" param="gathered" rows={gathered} columns={gatheredColumns} />
      <List
        title={goal === "balance" ? "Nodes that stay hot" : "Nodes that stay nearly empty"}
        param="stuck"
        rows={stuck}
        columns={stuckColumns}
      />
      <List title="Nodes that could be smaller" param="smaller" rows={smaller} columns={smallerColumns} />
    </>
  );
}
