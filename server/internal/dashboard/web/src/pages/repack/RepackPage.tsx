import { api } from "../../api/calls";
import type { V1GetRepackResponse, V1Repack, V1StuckNode } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number, ratio, sentence } from "../../lib/format";
import { moment } from "../../lib/time";
import { Card, Meter, Page, Stat } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { Empty, Loaded, Notice } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";
import { Loads } from "./Loads";
import { goalOf, isLive, isProposal, Phase, titleOf } from "./progress";
import { Steps } from "./Steps";

const stuckColumns: Column<V1StuckNode>[] = [
  { title: "Node", class: "name", cell: ({ node }) => <NodeLink name={node} /> },
  { title: "Pod", class: "name", cell: ({ pod }) => pod },
  { title: "Why", class: "name", cell: ({ reason }) => sentence(reason) },
];

// Each answer has all the steps, so a large repack is asked for less often.
const every = (data?: V1GetRepackResponse) => (isLive(data?.repack) ? 2 + (data?.repack?.stepCount ?? 0) / 500 : 30);

export function RepackPage({ names: [name = ""] }: { names: string[] }) {
  const query = useQuery(api.repack(name), { every });
  const found = query.data?.repack;
  return (
    <Page
      title={titleOf(name)}
      note={found && `${goalOf(found)} · made ${moment(found.createTime)}`}
      tools={found && <Phase phase={found.phase} />}
    >
      <Loaded query={query}>
        {({ repack = {} }) => (
          <>
            {isProposal(repack) && (
              <Notice>
                <p>
                  {sentence(repack.message)} Nothing has moved. <code>headroom repack --apply</code> plans afresh, and carries
                  that out.
                </p>
              </Notice>
            )}
            {repack.message && !isProposal(repack) && (
              <Notice tone={repack.phase === "Stopped" ? "warn" : "plain"}>{sentence(repack.message)}</Notice>
            )}
            <Figures repack={repack} />
            {repack.stepCount ? (
              <>
                <Loads repack={repack} />
                <Steps repack={repack} />
              </>
            ) : (
              <Empty title="No steps">No move or swap would help.</Empty>
            )}
            {Boolean(repack.stuck?.length) && (
              <Card title="Nodes that it cannot help">
                <PagedTable label="Stuck nodes" param="stuck" rows={repack.stuck ?? []} columns={stuckColumns} />
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Figures({ repack }: { repack: V1Repack }) {
  const { nodesBefore, nodesAfter = 0, stepCount, stepsDone, moveCount, finishedNodes = [], goal } = repack;
  const nodes = (n: number | undefined) => (nodesBefore ? count(n, "node") : number(undefined));
  return (
    <div class="stats">
      <Stat label="Before" tone="requested" value={nodes(nodesBefore)}>
        <Meter tone="requested" share={ratio(nodesBefore, nodesBefore)} />
      </Stat>
      <Stat label="After" tone="lent" value={nodes(nodesAfter)}>
        <Meter tone="lent" share={ratio(nodesAfter, nodesBefore)} />
      </Stat>
      <Stat label="Moves" tone="bound" value={count(moveCount, "pod")}>
        <span class="soft">In {count(stepCount, "step")}</span>
      </Stat>
      <Stat label="Progress" tone="used" value={`${number(stepsDone)} of ${count(stepCount, "step")}`}>
        <Meter tone="used" share={ratio(stepsDone, stepCount) ?? 0} />
        <span class="soft" role="status">
          {count(finishedNodes.length, "node")} {goal === "balance" ? "relieved" : "freed"} so far
        </span>
      </Stat>
    </div>
  );
}
