// What differs for someone who may read only some namespaces.
import { setParams, useParam } from "../lib/location";
import { useSession } from "./session";

/** The namespaces that the caller is limited to, or undefined if it may read everything. */
export function useOwnNamespaces(): string[] | undefined {
  const { caller } = useSession();
  return caller.mayRead ? undefined : (caller.namespaces ?? []);
}

/** The namespace in view. It is empty for all of them, which a team never has. */
export function useNamespace(): string {
  const [named, own] = [useParam("namespace").trim(), useOwnNamespaces()];
  return own && !own.includes(named) ? (own[0] ?? "") : named;
}

export function NamespaceChoice() {
  const [chosen, own = []] = [useNamespace(), useOwnNamespaces()];
  if (own.length < 2) return null;
  return (
    <select
      aria-label="Namespace in view"
      value={chosen}
      onChange={({ currentTarget: { value } }) => setParams({ namespace: value, page: "", lent: "" })}
    >
      {own.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
