import { api } from "../../api/calls";
import type { V1Decision, V1Workload, V1WorkloadPod } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count } from "../../lib/format";
import { useParam } from "../../lib/location";
import { moment } from "../../lib/time";
import { Choice } from "../../ui/controls";
import { Badge, Card, Page } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { Empty, Loaded, Notice } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";
import { AsOf } from "../usage/AsOf";
import { decisionColumns } from "../usage/Decisions";
import { PeakHours } from "../usage/PeakHours";
import { Usage } from "../usage/Usage";
import { MeasuredResourceChoice } from "../usage/view";
import { Recommendation } from "./Recommendation";
import { Strain } from "./Strain";

const nodeColumn: Column<{ node?: string }> = { title: "Node", class: "name", cell: ({ node }) => <NodeLink name={node} /> };

const podColumns = (asOf: string | undefined): Column<V1WorkloadPod>[] => [
  { title: "Pod", class: "name", cell: ({ name }) => name },
  nodeColumn,
  { title: "Since", class: "tight extra", cell: ({ start }) => moment(start) },
  {
    title: "Until",
    class: "tight",
    cell: ({ end }) => (end ? moment(end) : <Badge tone="good">{asOf ? "Running then" : "Running"}</Badge>),
  },
];

export function WorkloadPage({ names: [namespace = "", name = ""] }: { names: string[] }) {
  const subject = { namespace, workload: name };
  const query = useQuery(api.workload(subject));
  const container = useParam("container");
  const found = query.data?.workload;
  return (
    <Page
      title={name}
      note={`Namespace ${namespace}${found ? ` · ${count(found.replicas, "replica")}` : ""}`}
      tools={
        <>
          {found && <Containers workload={found} />}
          <MeasuredResourceChoice measured={[found?.usage]} />
        </>
      }
    >
      <Loaded query={query}>
        {({ workload = {}, pods = [], decisions = [], asOf }) => (
          <>
            <AsOf time={asOf} />
            {workload.batch ? (
              <>
                <Notice tone="lent">This is batch: it runs on lent capacity, and its usage enters no forecast.</Notice>
                <Strain workload={workload} pods={pods} />
              </>
            ) : (
              <>
                <Recommendation namespace={namespace} workload={workload.name ?? name} />
                <Usage
                  subject={subject}
                  note="For one replica"
                  requests={container ? undefined : workload.requests}
                  staleSince={asOf}
                />
                <div class="pair">
                  <PeakHours subject={subject} />
                  <Strain workload={workload} pods={pods} />
                </div>
              </>
            )}
            <Actions decisions={decisions} batch={workload.batch} />
            <Card title="Pods" note="The latest 100">
              <PagedTable label="Pods" param="pods" size={10} rows={pods} columns={podColumns(asOf)} />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Containers({ workload: { containers = [], batch } }: { workload: V1Workload }) {
  const chosen = useParam("container");
  if (batch || (containers.length < 2 && !chosen)) return null;
  const options = [{ id: "", label: "All containers" }, ...containers.map((id) => ({ id, label: id }))];
  return <Choice label="Container" param="container" options={options} value={options.find(({ id }) => id === chosen)} />;
}

function Actions({ decisions, batch }: { decisions: V1Decision[]; batch: boolean | undefined }) {
  const title = batch ? "Throttles and evictions" : "Resizes";
  return (
    <Card title={title}>
      {decisions.length > 0 ? (
        <PagedTable label={title} param="decisions" size={10} rows={decisions} columns={[...decisionColumns, nodeColumn]} />
      ) : (
        <Empty title="None">
          {batch ? "No agent has had to hold its pods back." : "The controller has not resized any of its running pods."}
        </Empty>
      )}
    </Card>
  );
}
