import { useEffect } from "preact/hooks";
import { silentSince, watchConnection } from "../api/connection";
import { useStore } from "../lib/store";
import { moment } from "../lib/time";
import { Notice } from "../ui/states";

/** Says that the server has stopped answering, so that old figures do not pass for current ones. */
export function Silence() {
  const since = useStore(silentSince);
  useEffect(watchConnection, []);
  if (since === undefined) return null;
  return (
    <div class="silence">
      <Notice tone="bad">
        <p>
          <strong>The server has not answered since {moment(since)}.</strong> These figures are from before then. Check that it
          runs, and that any port forward is open. Behind a sign-in proxy, reload the page.
        </p>
      </Notice>
    </div>
  );
}
