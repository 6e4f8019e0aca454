import type { V1Container, V1Workload, V1WorkloadPod } from "../../api/schema";
import { number, percent } from "../../lib/format";
import { memory, pasteable } from "../../lib/resources";
import { moment, seconds } from "../../lib/time";
import { Card } from "../../ui/layout";
import { type Column, PagedTable } from "../../ui/Table";

type Kill = V1Container & { pod?: string };

const columns: Column<Kill>[] = [
  { title: "Killed", class: "tight", cell: ({ oomKill }) => moment(oomKill?.time) },
  { title: "Pod", class: "name", cell: ({ pod }) => pod },
  { title: "Container", class: "name extra", cell: ({ name }) => name || "Whole pod" },
  { title: "At a limit of", class: "number", cell: ({ oomKill }) => limitOf(oomKill?.memoryLimitBytes) },
];

const limitOf = (bytes: number | undefined) => (bytes ? pasteable(memory, bytes) : "none");

/** The signs that a workload has too little. */
export function Strain({ workload, pods }: { workload: V1Workload; pods: V1WorkloadPod[] }) {
  const kills = pods
    .flatMap(({ name, containers = [] }) => containers.filter((c) => c.oomKill).map((c): Kill => ({ ...c, pod: name })))
    .sort((a, b) => seconds(b.oomKill?.time) - seconds(a.oomKill?.time));
  return (
    <Card title="OOM kills and restarts">
      <dl class="facts">
        <div>
          <dt>Last OOM kill</dt>
          <dd>{workload.lastOomKill ? moment(workload.lastOomKill) : "None was reported"}</dd>
        </div>
        <div>
          <dt>Restarts of running pods</dt>
          <dd>{number(workload.restarts)}</dd>
        </div>
        <div>
          <dt>Throttled CPU periods</dt>
          <dd>{percent(workload.throttledShare)}</dd>
        </div>
      </dl>
      {kills.length > 0 && <PagedTable label="OOM kills" param="kills" size={5} rows={kills} columns={columns} />}
    </Card>
  );
}
