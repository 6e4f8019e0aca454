import { setParams, useParam } from "./location";

/** How a list is sorted. The link has it as "sort=used", or "sort=-used" for the largest first. */
export interface Order {
  orderBy: string;
  descending: boolean;
}

const byName = "name";

export function useOrder(usual = ""): Order {
  const text = useParam("sort") || usual;
  return { orderBy: text.replace(/^-/, "") || byName, descending: text.startsWith("-") };
}

/** Turns the order round, or takes another field. Figures then start with the largest. */
export function sortBy(field: string, current: Order) {
  const descending = field === current.orderBy ? !current.descending : field !== byName;
  setParams({ sort: `${descending ? "-" : ""}${field}`, page: "" });
}
