// Idle capacity and the quota, each as the sum that it is.
import { api } from "../../api/calls";
import type { V1Node, V1Quota, V1Resources } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { number } from "../../lib/format";
import { href } from "../../lib/route";
import { Badge, Card } from "../../ui/layout";
import { Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { lendingReason } from "../plans/reason";

type Term = [name: string, amounts: V1Resources | undefined];

// One unit and fixed decimals, so that a reader can add the column up.
const fixed = (value: number | undefined, size: number, decimals: number) =>
  value === undefined ? number(value) : (value / size).toFixed(decimals);

const columns: Column<Term>[] = [
  { title: "Term", cell: ([name]) => name },
  { title: "Cores", class: "number", cell: ([, of]) => fixed(of?.cpuCores, 1, 3) },
  { title: "Memory GiB", class: "number", cell: ([, of]) => fixed(of?.memoryBytes, 2 ** 30, 2) },
];

const diskColumn: Column<Term> = { title: "Disk GiB", class: "number", cell: ([, of]) => fixed(of?.diskBytes, 2 ** 30, 2) };

function Sum({ label, terms, withDisk }: { label: string; terms: Term[]; withDisk?: boolean }) {
  return (
    <div class="sum">
      <Table label={label} rows={terms} columns={withDisk ? [...columns, diskColumn] : columns} />
    </div>
  );
}

export function IdleCapacity({ node: { idleCapacity = {}, usage, stale }, asOf }: { node: V1Node; asOf?: string }) {
  const { capacity, reserve, bound, overshoot, idle } = idleCapacity;
  return (
    <Card
      title={asOf ? "Idle capacity at the last sample" : "Idle capacity"}
      note={stale || asOf ? "Nothing is safe to lend while the node is stale" : "What is safe to lend in the next hour"}
    >
      <Sum
        label="Idle capacity"
        withDisk={usage?.diskBytes !== undefined}
        terms={[
          ["Capacity", capacity],
          ["− Reserve above the target", reserve],
          ["− Bound on protected usage", bound],
          ["+ Overshoot of the target", overshoot],
          ["= Idle capacity", idle],
        ]}
      />
    </Card>
  );
}

const states = {
  LENDING_STATE_UNSPECIFIED: undefined,
  LENDING_STATE_OPEN: <Badge tone="good">Open</Badge>,
  LENDING_STATE_CLOSING: <Badge tone="warn">Closing</Badge>,
  LENDING_STATE_CLOSED: <Badge>Closed</Badge>,
};

function quotaTerms({ state, idleCapacity, pageCache, overPlans, amount }: V1Quota): Term[] {
  const terms: Term[] = [
    ["Idle, at the plans' risk and target", idleCapacity?.idle],
    ["− Page cache reserve", pageCache],
    ["− Not lent by the plans", overPlans],
    ["= Quota", amount],
  ];
  // A closed node has no open plan to take a reserve from.
  return state === "LENDING_STATE_CLOSED" ? terms.toSpliced(1, 1) : terms;
}

export function Quota({ node }: { node: string }) {
  const query = useQuery(api.quota(node));
  return (
    <Card
      title="Quota"
      note="What the agent may lend now"
      tools={states[query.data?.quota?.state ?? "LENDING_STATE_UNSPECIFIED"]}
    >
      <Loaded query={query}>
        {({ quota = {} }) => (
          <>
            <Sum label="Quota" terms={quotaTerms(quota)} />
            <p class="soft">
              {lendingReason(quota)}{" "}
              {quota.plans?.map((plan) => (
                <a key={plan} class="tag" href={href(["plans", plan])}>
                  {plan}
                </a>
              ))}
            </p>
          </>
        )}
      </Loaded>
    </Card>
  );
}
