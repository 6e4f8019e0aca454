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
  // On a narrow screen, the line breaks after the kind.
  const parts = (name ?? "").split(/(?<=\/)/);
  return (
    <a href={href(["workloads", namespace, name], useView())}>
      {parts.flatMap((part, i) => (i > 0 ? [<wbr key={part} />, part] : part))}
    </a>
  );
}
