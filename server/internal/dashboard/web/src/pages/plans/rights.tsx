import { useSession } from "../../shell/session";
import { Notice } from "../../ui/states";

export function useMayEdit(): boolean {
  const { caller, server } = useSession();
  return Boolean(caller.mayEditPlans) && !server.readOnlyPlans;
}

/** Says why plans cannot be saved, if so. */
export function ReadOnlyNotice() {
  const { server } = useSession();
  if (useMayEdit()) return null;
  return (
    <Notice>
      <p>
        <strong>Read-only.</strong>{" "}
        {server.readOnlyPlans ? "This server's plans are kept elsewhere, such as in git." : "Only admins may change share plans."}{" "}
        You can draft a plan, preview it and export it as YAML.
      </p>
    </Notice>
  );
}
