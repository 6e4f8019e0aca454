// What the cluster costs, what was and could be saved, and what to do next. Without prices, in nodes and cores.
import { api } from "../../api/calls";
import type { V1GetOverviewResponse } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number, roundMoney, unknown } from "../../lib/format";
import { amount, cpu, memory, quantity } from "../../lib/resources";
import { ago, now, seconds } from "../../lib/time";
import { Command } from "../../ui/Command";
import { Card, Stat } from "../../ui/layout";
import { usePublishCommand } from "../assessment/age";
import { nextAction } from "./next";

interface Props {
  data: V1GetOverviewResponse;
}

export function Money({ data }: Props) {
  const { text, command } = nextAction(data, usePublishCommand(), now());
  return (
    <>
      <div class="stats">
        <Cost data={data} />
        <Saved />
        <CouldSave data={data} />
      </div>
      <Card title="What to do next" tools={data.assessment && <a href="#/assessment">All the steps</a>}>
        <p>{text}</p>
        {command && <Command text={command} />}
      </Card>
    </>
  );
}

/** Follows a total capacity, which lacks the nodes whose size is not known. */
export function unsized({ nodes = 0, unsizedNodes = 0 }: V1GetOverviewResponse): string {
  return unsizedNodes > 0 && unsizedNodes < nodes ? `, without ${count(unsizedNodes, "node")} of unknown size` : "";
}

function Cost({ data }: Props) {
  const { monthlyCost, currency, nodes = 0, unpricedNodes = 0, capacity, assessment } = data;
  if (monthlyCost !== undefined) {
    return (
      <Stat label="Costs a month" tone="used" value={roundMoney(monthlyCost, currency)}>
        <span class="soft">
          For {count(nodes - unpricedNodes, "node")}
          {unpricedNodes > 0 && `, leaving out ${number(unpricedNodes)} without a price`}
        </span>
      </Stat>
    );
  }
  if (assessment?.cost !== undefined) {
    return (
      <Stat label="Costs a month" tone="used" value={roundMoney(assessment.cost, assessment.currency)}>
        <span class="soft">For {count(assessment.nodes, "node")}, as assessed</span>
      </Stat>
    );
  }
  if (nodes === 0) {
    return (
      <Stat label="The cluster has" tone="used" value={unknown}>
        <span class="soft">No node is reporting</span>
      </Stat>
    );
  }
  const sizes = [cpu, memory].filter(({ field }) => capacity?.[field]).map((resource) => amount(resource, capacity));
  return (
    <Stat label="The cluster has" tone="used" value={count(nodes, "node")}>
      <span class="soft">{sizes.length > 0 && `${sizes.join(" and ")}${unsized(data)}. `}For money, give the server prices.</span>
    </Stat>
  );
}

function Saved() {
  const { data, loading } = useQuery(api.savings({}), { every: () => 300 });
  const { money, nodeHours, coreHours } = data?.total ?? {};
  const inNodes = nodeHours ? `${number(nodeHours.saved, 1)} node-hours` : unknown;
  return (
    <Stat label="Saved in 30 days" tone="good" value={money ? roundMoney(money.saved, data?.currency) : inNodes}>
      <span class="soft" aria-busy={loading}>
        {!money && coreHours && `That is ${number(coreHours.saved, 1)} core-hours. `}
        <a href="#/savings">By fitting and repacking</a>
      </span>
    </Stat>
  );
}

function CouldSave({ data: { assessment } }: Props) {
  if (!assessment) {
    return (
      <Stat label="Could save" tone="lent" value={unknown}>
        <span class="soft">The cluster has not been assessed</span>
      </Stat>
    );
  }
  const { saving, currency, nodes = 0, nodesAfter = 0, cores = 0, coresAfter = 0, confidence, publishTime } = assessment;
  const needsMore = (saving ?? nodes - nodesAfter) < 0;
  const priced = saving !== undefined;
  return (
    <Stat
      label={`${needsMore ? "Needs more" : "Could save"}${priced ? " a month" : ""}`}
      tone={needsMore ? "warn" : "lent"}
      value={priced ? roundMoney(Math.abs(saving), currency) : count(Math.abs(nodes - nodesAfter), "node")}
    >
      <span class="soft">
        {priced ? `On ${count(nodesAfter, "node")}` : `That is ${quantity(cpu, Math.abs(cores - coresAfter))}`}, with {confidence}{" "}
        confidence. <a href="#/assessment">Assessed {ago(now() - seconds(publishTime))}</a>
      </span>
    </Stat>
  );
}
