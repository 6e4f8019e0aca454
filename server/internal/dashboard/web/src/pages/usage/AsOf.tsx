import { moment } from "../../lib/time";
import { Notice } from "../../ui/states";

/** Marks a page whose figures are not of the present, since every node has gone stale. */
export function AsOf({ time }: { time: string | undefined }) {
  if (!time) return null;
  return (
    <Notice tone="warn">
      <p>
        <strong>This page is as of {moment(time)},</strong> the last sample. No node has reported since, so all are stale and
        nothing is lent. Unless the history was imported, check the agents.
      </p>
    </Notice>
  );
}
