import { useParam } from "../lib/location";
import { href } from "../lib/route";
import { useOwnNamespaces } from "../shell/team";

/** Leads to a node, and keeps to the resource in view. */
export function NodeLink({ name }: { name: string | undefined }) {
  const resource = useParam("resource");
  // A team may not see nodes.
  return useOwnNamespaces() ? <span>{name}</span> : <a href={href(["nodes", name], { resource })}>{name}</a>;
}

export function WorkloadLink({ namespace, name }: { namespace: string | undefined; name: string | undefined }) {
  return <a href={href(["workloads", namespace, name], { resource: useParam("resource") })}>{name}</a>;
}
