import type { ComponentChildren } from "preact";
import { unknown } from "../lib/format";
import { usePageNumber } from "../lib/location";
import { sortBy, useOrder } from "../lib/order";
import { NumberPager } from "./pagers";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** "number" aligns right, "tight" never wraps, and "extra" is left out on a narrow screen. */
  class?: string;
  /** The field to sort by when its heading is pressed. */
  order?: string;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  /** The order while the link names none, as in "-gain". It is by name otherwise. */
  usualOrder?: string;
}

function Heading({ title, class: classes, order: field, usualOrder }: Omit<Column<unknown>, "cell"> & { usualOrder?: string }) {
  const order = useOrder(usualOrder);
  const direction = order.descending ? "descending" : "ascending";
  return (
    <th scope="col" class={classes} aria-sort={field === order.orderBy ? direction : undefined}>
      {field ? (
        <button type="button" onClick={() => sortBy(field, order)}>
          {title}
        </button>
      ) : (
        title
      )}
    </th>
  );
}

export function Table<Row>({ label, rows, columns, usualOrder }: Props<Row>) {
  return (
    <div class="scroll">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column, i) => (
              <Heading key={i} {...column} usualOrder={usualOrder} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, i) => (
            <tr key={i}>
              {columns.map((column, j) => {
                const content = column.cell(row);
                return (
                  <td key={j} class={`${column.class ?? ""} ${content === unknown ? "soft" : ""}`}>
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
