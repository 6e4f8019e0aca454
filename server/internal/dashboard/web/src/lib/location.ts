import { href, type Params, parseRoute } from "./route";
import { createStore, useStore } from "./store";

const route = createStore(parseRoute(location.hash));
const follow = () => route.set(parseRoute(location.hash));
addEventListener("hashchange", follow);

export const useRoute = () => useStore(route);

/** Reads a parameter of the link; "" if it has none. */
export const useParam = (name: string) => useRoute().params[name] ?? "";

/** The resource and the range in view, which a link to another page passes on. */
export const useView = (): Params => ({ resource: useParam("resource"), range: useParam("range") });

/** Changes some of the link's parameters. Unless told to replace the entry, the Back button undoes it. */
export function setParams(changes: Params, how: "pushState" | "replaceState" = "pushState") {
  const { path, params } = route.get();
  history[how](null, "", href(path, { ...params, ...changes }));
  follow();
}

/** Picks the option that the link names, or else the usual one. */
export function useChoice<T extends { id: string }>(name: string, options: readonly [T, ...T[]], usual: T = options[0]): T {
  const id = useParam(name);
  return options.find((option) => option.id === id) ?? usual;
}

/** Reads a page number, which counts from 1. */
export function usePageNumber(name: string, usual = 1): number {
  const text = useParam(name);
  return /^[1-9]\d{0,5}$/.test(text) ? Number(text) : usual;
}
