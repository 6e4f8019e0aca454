import type { V1Repack, V1RepackStep } from "../../api/schema";
import { Badge, Card } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { type Column, PagedTable } from "../../ui/Table";
import { isLive, isProposal } from "./outcome";

export function Steps({ repack }: { repack: V1Repack }) {
  const { steps = [], stepsDone = 0, stepsUnderWay = 0 } = repack;
  function state(index: number) {
    if (index < stepsDone) return <Badge tone="good">Done</Badge>;
    if (index < stepsDone + stepsUnderWay) return <Badge tone="used">Under way</Badge>;
    return <Badge>{isProposal(repack) ? "Planned" : isLive(repack) ? "Waiting" : "Not done"}</Badge>;
  }
  const columns: Column<V1RepackStep & { index: number }>[] = [
    { title: "Step", cell: ({ index }) => index + 1 },
    {
      title: "Moves",
      class: "name",
      cell: ({ moves = [] }) =>
        moves.map(({ pod, from, to, startsFirst }) => (
          <p key={pod}>
            {pod} <span class="soft">from</span> <NodeLink name={from} /> <span class="soft">to</span> <NodeLink name={to} />
            {startsFirst && <span class="soft">, starting the new pod first</span>}
          </p>
        )),
    },
    { title: "For", class: "name extra", cell: ({ node }) => node },
    { title: "State", cell: ({ index }) => state(index) },
  ];
  const rows = steps.map((step, index) => ({ ...step, index }));
  return (
    <Card title="Steps">
      <PagedTable label="Steps" param="steps" rows={rows} columns={columns} startAt={isLive(repack) ? stepsDone : 0} />
    </Card>
  );
}
