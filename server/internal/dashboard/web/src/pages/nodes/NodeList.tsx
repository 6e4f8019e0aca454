import { api } from "../../api/calls";
import type { V1Node, V1Resources } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number, percent, ratio } from "../../lib/format";
import { useChoice, useParam } from "../../lib/location";
import { useOrder } from "../../lib/order";
import { amount, type Resource } from "../../lib/resources";
import { Choice, NodeFilters, useNodeFilters } from "../../ui/controls";
import { Badge, Card, Meter, Page, type Tone } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { TokenPager } from "../../ui/pagers";
import { Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { AsOf } from "../usage/AsOf";
import { NoMatch, NoSamples } from "../usage/NoSamples";
import { MeasuredResourceChoice, useResource } from "../usage/view";

function columns(resource: Resource, allStale: boolean): Column<V1Node>[] {
  const share = (tone: Tone, pick: (node: V1Node) => V1Resources | undefined) => (node: V1Node) => {
    const value = ratio(pick(node)?.[resource.field], node.capacity?.[resource.field]);
    if (value === undefined) return amount(resource, pick(node));
    return (
      <span class="gauge" title={amount(resource, pick(node))}>
        <Meter tone={tone} share={value} /> {percent(value)}
      </span>
    );
  };
  return [
    {
      title: "Node",
      class: "name",
      order: "name",
      cell: ({ name, stale }) => (
        <>
          <NodeLink name={name} /> {(stale || allStale) && <Badge tone="warn">Stale</Badge>}
        </>
      ),
    },
    { title: "Pods", order: "pods", class: "number extra", cell: ({ pods }) => number(pods) },
    { title: "Capacity", order: "capacity", class: "number extra", cell: ({ capacity }) => amount(resource, capacity) },
    { title: "Requested", order: "requested", class: "number extra", cell: share("requested", (node) => node.requests) },
    { title: "Used", order: "used", class: "number", cell: share("used", (node) => node.usage) },
    { title: "Bound", order: "bound", class: "number extra", cell: share("bound", (node) => node.idleCapacity?.bound) },
    {
      title: allStale ? "Idle then" : "Idle",
      order: "idle",
      class: "number",
      cell: ({ idleCapacity }) => amount(resource, idleCapacity?.idle),
    },
  ];
}

const state = (id: string, label: string, stale?: boolean) => ({ id, label, stale });
const states = [state("", "All"), state("reporting", "Reporting", false), state("stale", "Stale", true)] as const;

export function NodeList() {
  const [resource, chosen, pageToken] = [useResource(), useChoice("state", states), useParam("page")];
  const filters = { ...useNodeFilters(), stale: chosen.stale, ...useOrder(), orderResource: resource.wire };
  // Which nodes are stale is a question about the present.
  const query = useQuery(api.nodes({ ...filters, fromLastSample: chosen.stale === undefined, pageSize: 50, pageToken }));
  const narrowed = filters.nameContains || filters.labelSelector || chosen.id || pageToken;
  return (
    <Page
      title="Nodes"
      note={
        query.data &&
        `${count(query.data.totalSize, "node")}. The bound and idle capacity are for the ${query.data.asOf ? "hour after the last sample" : "next hour"}.`
      }
      tools={<MeasuredResourceChoice measured={query.data?.nodes?.map((node) => node.usage) ?? []} />}
    >
      <AsOf time={query.data?.asOf} />
      <Card>
        <div class="tools">
          <NodeFilters />
          <Choice label="State" param="state" options={states} value={chosen} />
        </div>
        <Loaded query={query}>
          {({ nodes = [], asOf }) => {
            if (nodes.length > 0) return <Table label="Nodes" rows={nodes} columns={columns(resource, Boolean(asOf))} />;
            return narrowed ? <NoMatch of="nodes" /> : <NoSamples of="nodes" />;
          }}
        </Loaded>
        <TokenPager key={JSON.stringify(filters)} param="page" next={query.data?.nextPageToken} />
      </Card>
    </Page>
  );
}
