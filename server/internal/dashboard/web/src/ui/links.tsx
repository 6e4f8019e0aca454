import { useView } from "../lib/location";
import { href } from "../lib/route";
import { useOwnNamespaces } from "../shell/team";

/** Leads to a node, and keeps to the resource and the range in view. */
export function NodeLink({ name }: { name: string | undefined }) {
  const view = useView();
  // A team may not see nodes.
  return useOwnNamespaces() ? <span>{name}</span> : <a href={href(["nodes", name], view)}>{name}</a>;
}

export function WorkloadLink({ namespace, name }: { namespace: string | undefined; name: string | undefined }) {
  return <a href={href(["workloads", namespace, name], useView())}>{name}</a>;
}
