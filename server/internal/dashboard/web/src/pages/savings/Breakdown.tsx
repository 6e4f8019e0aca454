import { api } from "../../api/calls";
import type { V1Costs, V1GetSavingsResponse, V1SavingsRow } from "../../api/schema";
import { useAction } from "../../api/useAction";
import { useQuery } from "../../api/useQuery";
import { download } from "../../lib/download";
import { money, number } from "../../lib/format";
import { useChoice } from "../../lib/location";
import { Choice } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Empty, Failure, Loaded } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";
import { type Measure, measureOf, wasLent } from "./measure";

const splits = [
  { id: "month", label: "Month" },
  { id: "namespace", label: "Namespace" },
  { id: "day", label: "Day" },
  { id: "group", label: "Node group" },
] as const;

type Split = (typeof splits)[number];

const keyColumn = ({ id, label }: Split): Column<V1SavingsRow> => ({
  title: label,
  class: "name",
  cell: (row) => row[id] || <span class="soft">None</span>,
});

function costColumns({ of, figure, unit }: Measure): Column<V1SavingsRow>[] {
  const term = (title: string, field: keyof V1Costs, more = ""): Column<V1SavingsRow> => ({
    title,
    class: `number ${more}`,
    cell: (row) => figure(of(row)?.[field]),
  });
  return [
    term("Baseline", "baseline", "extra"),
    term("Growth", "growth", "extra"),
    term("Without Headroom", "without", "extra"),
    term("Fit", "fit", "extra"),
    term("Repack", "repack", "extra"),
    term("Actual", "actual"),
    term(unit ? `Saved, ${unit}` : "Saved", "saved"),
  ];
}

function lendingColumns({ total, currency }: V1GetSavingsResponse, withOffers: boolean): Column<V1SavingsRow>[] {
  const hours = (title: string, field: `${"offered" | "used"}${"Core" | "Gib"}Hours`): Column<V1SavingsRow>[] =>
    !withOffers && field.startsWith("offered")
      ? []
      : [{ title, class: field.startsWith("offered") ? "number extra" : "number", cell: (row) => number(row[field]) }];
  const earned: Column<V1SavingsRow> = { title: "Earned", class: "number", cell: (row) => money(row.earned, currency) };
  return [
    ...hours("Core-hours offered", "offeredCoreHours"),
    ...hours("Core-hours used", "usedCoreHours"),
    ...hours("GiB-hours offered", "offeredGibHours"),
    ...hours("GiB-hours used", "usedGibHours"),
    ...(total?.earned === undefined ? [] : [earned]),
  ];
}

/** Times start with the latest, and other rows with the largest. */
function ordered(rows: V1SavingsRow[], { id }: Split, size: (row: V1SavingsRow) => number | undefined) {
  return id === "day" || id === "month" ? rows.toReversed() : rows.toSorted((a, b) => (size(b) ?? 0) - (size(a) ?? 0));
}

function Tables({ data, split, withOffers }: { data: V1GetSavingsResponse; split: Split; withOffers: boolean }) {
  const [measure, rows = []] = [measureOf(data), data.rows];
  const byCost = ordered(rows.filter(measure.of), split, (row) => measure.of(row)?.actual);
  const costs = split.id === "namespace" ? ordered(byCost, split, (row) => measure.of(row)?.saved) : byCost;
  const lent = rows.filter((row) => (withOffers ? wasLent(row) : row.usedCoreHours || row.usedGibHours));
  if (costs.length + lent.length === 0)
    return <Empty title="No batch ran in these days">Only what was lent is split by node group.</Empty>;
  return (
    <>
      {costs.length > 0 && (
        <PagedTable label="Costs" param="page" rows={costs} columns={[keyColumn(split), ...costColumns(measure)]} />
      )}
      {lent.length > 0 && (
        <PagedTable
          label="Lent"
          param="lent"
          rows={ordered(lent, split, (row) => row.usedCoreHours)}
          columns={[keyColumn(split), ...lendingColumns(data, withOffers)]}
        />
      )}
    </>
  );
}

export function Breakdown({ days, namespace }: { days: { firstDay: string; lastDay: string }; namespace: string }) {
  const split = useChoice<Split>("by", splits);
  const params = { ...days, namespace, by: split.id };
  // An offer is to no namespace.
  const withOffers = !namespace && split.id !== "namespace";
  const query = useQuery(api.savings(params), { every: () => 60 });
  const file = useAction();
  const save = () =>
    file.run(api.savingsFile(params), (csv) => download(`savings-by-${split.id}-${days.firstDay}-${days.lastDay}.csv`, csv));
  return (
    <Card
      title="Breakdown"
      note={`Of ${days.firstDay} to ${days.lastDay}`}
      tools={
        <>
          <Choice label="Split by" param="by" options={splits} value={split} clears={{ lent: "" }} />
          <button type="button" aria-busy={file.busy} onClick={save}>
            Download CSV
          </button>
        </>
      }
    >
      {file.error && <Failure error={file.error} />}
      <Loaded query={query}>{(data) => <Tables data={data} split={split} withOffers={withOffers} />}</Loaded>
    </Card>
  );
}
