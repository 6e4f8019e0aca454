import { api } from "../../api/calls";
import type { V1GetRepackResponse, V1Repack } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number, ratio, sentence } from "../../lib/format";
import { moment } from "../../lib/time";
import { Meter, Page, Stat } from "../../ui/layout";
import { Empty, Loaded, Notice } from "../../ui/states";
import { Advice } from "./Advice";
import { Loads } from "./Loads";
import { isCutShort, isLive, isProposal, nodesInUse } from "./outcome";
import { goalOf, Phase, titleOf } from "./progress";
import { Steps } from "./Steps";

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
            {isProposal(repack) && <Summary repack={repack} />}
            {repack.message && !isProposal(repack) && (
              <Notice tone={repack.phase === "Stopped" ? "warn" : "plain"}>{sentence(repack.message)}</Notice>
            )}
            <Figures repack={repack} />
            <Loads repack={repack} />
            {repack.stepCount ? <Steps repack={repack} /> : <Empty title="No steps" />}
            <Advice repack={repack} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Summary({ repack: { report = {}, message = "" } }: { repack: V1Repack }) {
  const { summary = [], notes = [] } = report;
  const [headline = "", ...details] = summary;
  return (
    <>
      <Notice>
        <div>
          <p>
            <strong>{headline}</strong> {details.join(" ")}
          </p>
          <p>
            {!headline.includes(message) && sentence(message)} Nothing has moved. <code>headroom repack --apply</code> plans
            afresh, and carries that out.
          </p>
        </div>
      </Notice>
      {notes.length > 0 && (
        <Notice tone="warn">
          <div>
            {notes.map((note) => (
              <p key={note}>{note}</p>
            ))}
          </div>
        </Notice>
      )}
    </>
  );
}

function Figures({ repack }: { repack: V1Repack }) {
  const { nodesBefore, nodesAfter = 0, stepCount, stepsDone, moveCount, finishedNodes = [], goal } = repack;
  const after = isCutShort(repack) ? nodesInUse(repack) : nodesAfter;
  const nodes = (n: number | undefined) => (nodesBefore ? count(n, "node") : number(undefined));
  return (
    <div class="stats">
      <Stat label="Before" tone="requested" value={nodes(nodesBefore)}>
        <Meter tone="requested" share={ratio(nodesBefore, nodesBefore)} />
      </Stat>
      <Stat label={isLive(repack) ? "Planned" : "After"} tone="lent" value={nodes(after)}>
        <Meter tone="lent" share={ratio(after, nodesBefore)} />
        {isCutShort(repack) && Boolean(nodesBefore) && <span class="soft">{number(nodesAfter)} were planned</span>}
      </Stat>
      <Stat label={isCutShort(repack) ? "Planned moves" : "Moves"} tone="bound" value={count(moveCount, "pod")}>
        <span class="soft">In {count(stepCount, "step")}</span>
      </Stat>
      {!isProposal(repack) && (
        <Stat label="Progress" tone="used" value={`${number(stepsDone)} of ${count(stepCount, "step")}`}>
          <Meter tone="used" share={ratio(stepsDone, stepCount) ?? 0} />
          <span class="soft" role="status">
            {count(finishedNodes.length, "node")} {goal === "balance" ? "relieved" : "freed"} {isLive(repack) && "so far"}
          </span>
        </Stat>
      )}
    </div>
  );
}
