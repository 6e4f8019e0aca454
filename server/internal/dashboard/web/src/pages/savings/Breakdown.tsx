import { api } from "../../api/calls";
import type { V1Prices, V1SavingsRow } from "../../api/schema";
import { useAction } from "../../api/useAction";
import { useQuery } from "../../api/useQuery";
import { download } from "../../lib/download";
import { money, number } from "../../lib/format";
import { useChoice } from "../../lib/location";
import { Choice } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Empty, Failure, Loaded } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";

const splits = [
  { id: "group", label: "Node group" },
  { id: "namespace", label: "Namespace" },
  { id: "day", label: "Day" },
] as const;

type Split = (typeof splits)[number];

function columns({ id, label }: Split, prices: V1Prices | undefined): Column<V1SavingsRow>[] {
  const hours = (title: string, field: `${"offered" | "used"}${"Core" | "Gib"}Hours`): Column<V1SavingsRow>[] =>
    // An offer is to no namespace.
    id === "namespace" && field.startsWith("offered")
      ? []
      : [{ title, class: field.startsWith("offered") ? "number extra" : "number", cell: (row) => number(row[field]) }];
  return [
    { title: label, class: "name", cell: (row) => row[id] || <span class="soft">None</span> },
    ...hours("Core-hours offered", "offeredCoreHours"),
    ...hours("Core-hours used", "usedCoreHours"),
    ...hours("GiB-hours offered", "offeredGibHours"),
    ...hours("GiB-hours used", "usedGibHours"),
    ...(prices ? [{ title: "Earned", class: "number", cell: (row: V1SavingsRow) => money(row.earned, prices.currency) }] : []),
  ];
}

function ordered(rows: V1SavingsRow[], { id }: Split) {
  if (id === "day") return rows.toReversed();
  const kept = rows.filter((row) => id !== "namespace" || row.usedCoreHours || row.usedGibHours);
  return kept.sort((a, b) => (b.usedCoreHours ?? 0) - (a.usedCoreHours ?? 0));
}

export function Breakdown({ days }: { days: { firstDay: string; lastDay: string } }) {
  const split = useChoice<Split>("by", splits);
  const params = { ...days, by: split.id };
  const query = useQuery(api.savings(params), { every: () => 60 });
  const file = useAction();
  const save = () =>
    file.run(api.savingsFile(params), (csv) => download(`savings-by-${split.id}-${days.firstDay}-${days.lastDay}.csv`, csv));
  return (
    <Card
      title="Breakdown"
      tools={
        <>
          <Choice label="Split by" param="by" options={splits} value={split} />
          <button type="button" aria-busy={file.busy} onClick={save}>
            Download CSV
          </button>
        </>
      }
    >
      {file.error && <Failure error={file.error} />}
      <Loaded query={query}>
        {(data) => {
          const rows = ordered(data.rows ?? [], split);
          if (rows.length === 0)
            return <Empty title="No batch ran in these days">Nodes offered capacity, and no pod took it.</Empty>;
          return <PagedTable label="Savings" param="page" rows={rows} columns={columns(split, data.prices)} />;
        }}
      </Loaded>
    </Card>
  );
}
