import { api } from "../../api/calls";
import type { V1Repack } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number, ratio, sentence } from "../../lib/format";
import { href } from "../../lib/route";
import { moment } from "../../lib/time";
import { Card, Meter, Page } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";
import { isLive, isProposal, nodesOutcome } from "./outcome";
import { goalOf, Phase, titleOf } from "./progress";

const columns: Column<V1Repack>[] = [
  { title: "Repack", cell: ({ name }) => <a href={href(["repack", name])}>{titleOf(name)}</a> },
  { title: "Phase", cell: ({ phase }) => <Phase phase={phase} /> },
  { title: "Goal", class: "extra", cell: goalOf },
  { title: "Made", class: "tight extra", cell: ({ createTime }) => moment(createTime) },
  { title: "Nodes", class: "number", cell: nodesOutcome },
  {
    title: "Steps",
    class: "number extra",
    cell: (r) =>
      isProposal(r) ? (
        count(r.stepCount, "step")
      ) : (
        <span class="gauge">
          <Meter tone="used" share={ratio(r.stepsDone, r.stepCount) ?? 1} /> {number(r.stepsDone)}/{number(r.stepCount)}
        </span>
      ),
  },
];

export function RepackList() {
  const query = useQuery(api.repacks(), { every: (data) => (data?.repacks?.some(isLive) ? 2 : 10) });
  return (
    <Page title="Repack" note="Moves and swaps that put the same pods on fewer nodes">
      <Card>
        <Loaded query={query}>
          {({ repacks = [], clusterProblem }) => (
            <>
              {repacks.length > 0 ? (
                <PagedTable label="Repacks" param="page" rows={repacks} columns={columns} />
              ) : (
                <Empty title="No repacks yet">
                  <code>headroom repack</code> plans one, and changes nothing. With <code>--apply</code> it is carried out.
                </Empty>
              )}
              {clusterProblem && <p class="soft">The cluster's repacks are not shown. {sentence(clusterProblem)}</p>}
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
