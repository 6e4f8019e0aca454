export type Params = Record<string, string | number | boolean | readonly string[] | undefined>;

/** What a link holds after its "#". */
export interface Route {
  path: string[];
  params: Record<string, string>;
}

/** Adds a query, without the parameters that are empty. */
export function withParams(base: string, params: Params): string {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(params)) {
    for (const value of [values ?? ""].flat()) if (value !== "") query.append(name, String(value));
  }
  return query.size ? `${base}?${query}` : base;
}

/** The link to a page. A part of the path may hold any character. */
export function href(path: (string | undefined)[], params: Params = {}): string {
  return withParams(`#/${path.map((part) => encodeURIComponent(part ?? "")).join("/")}`, params);
}

export function parseRoute(hash: string): Route {
  const [, path = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { path: path.split("/").filter(Boolean).map(decode), params: Object.fromEntries(new URLSearchParams(query)) };
}

function decode(part: string) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // Someone typed a bare "%".
  }
}
