import type { ComponentChildren } from "preact";
import { unknown } from "../lib/format";
import { usePageNumber } from "../lib/location";
import { NumberPager } from "./pagers";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** "number" aligns right, "tight" never wraps, and "extra" is left out on a narrow screen. */
  class?: string;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
}

export function Table<Row>({ label, rows, columns }: Props<Row>) {
  return (
    <div class="scroll">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, i) => (
            <tr key={i}>
              {columns.map((column) => {
                const content = column.cell(row);
                return (
                  <td key={column.title} class={`${column.class ?? ""} ${content === unknown ? "soft" : ""}`}>
                    {content}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Shows one page of rows that came in one answer. Until a page is chosen, it is the one with the row at startAt. */
export function PagedTable<Row>(props: Props<Row> & { param: string; size?: number; startAt?: number }) {
  const { param, rows, size = 15, startAt = 0 } = props;
  const page = Math.min(usePageNumber(param, Math.floor(startAt / size) + 1), Math.ceil(rows.length / size));
  return (
    <>
      <Table {...props} rows={rows.slice((page - 1) * size, page * size)} />
      <NumberPager param={param} page={page} size={size} total={rows.length} />
    </>
  );
}
