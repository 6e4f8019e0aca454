import { api } from "../../api/calls";
import type { V1Node, V1Resources } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, number, percent, ratio } from "../../lib/format";
import { useParam } from "../../lib/location";
import { amount, type Resource } from "../../lib/resources";
import { NodeFilters, useNodeFilters } from "../../ui/controls";
import { Badge, Card, Meter, Page, type Tone } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { TokenPager } from "../../ui/pagers";
import { Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { NoMatch, NoSamples } from "../usage/NoSamples";
import { ResourceChoice, useResource } from "../usage/view";

function columns(resource: Resource): Column<V1Node>[] {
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
      cell: ({ name, stale }) => (
        <>
          <NodeLink name={name} /> {stale && <Badge tone="warn">Stale</Badge>}
        </>
      ),
    },
    { title: "Pods", class: "number extra", cell: ({ pods }) => number(pods) },
    { title: "Capacity", class: "number extra", cell: ({ capacity }) => amount(resource, capacity) },
    { title: "Requested", class: "number extra", cell: share("requested", (node) => node.requests) },
    { title: "Used", class: "number", cell: share("used", (node) => node.usage) },
    { title: "Bound", class: "number extra", cell: share("bound", (node) => node.idleCapacity?.bound) },
    { title: "Idle", class: "number", cell: ({ idleCapacity }) => amount(resource, idleCapacity?.idle) },
  ];
}

export function NodeList() {
  const [resource, filters, pageToken] = [useResource(), useNodeFilters(), useParam("page")];
  const query = useQuery(api.nodes({ ...filters, pageSize: 50, pageToken }));
  const narrowed = filters.nameContains || filters.labelSelector || pageToken;
  return (
    <Page
      title="Nodes"
      note={query.data && `${count(query.data.totalSize, "node")}. The bound and idle capacity are for the next hour.`}
      tools={<ResourceChoice />}
    >
      <Card>
        <div class="tools">
          <NodeFilters />
        </div>
        <Loaded query={query}>
          {({ nodes = [] }) => {
            if (nodes.length > 0) return <Table label="Nodes" rows={nodes} columns={columns(resource)} />;
            return narrowed ? <NoMatch of="nodes" /> : <NoSamples of="nodes" />;
          }}
        </Loaded>
        <TokenPager key={JSON.stringify(filters)} param="page" next={query.data?.nextPageToken} />
      </Card>
    </Page>
  );
}
