import type { V1Decision, V1DecisionKind } from "../../api/schema";
import { sentence } from "../../lib/format";
import { moment } from "../../lib/time";
import { Badge, type Tone } from "../../ui/layout";
import type { Column } from "../../ui/Table";

/** What agents do to pods, which leaves out offers. */
export const actions: Partial<Record<V1DecisionKind, { text: string; tone: Tone }>> = {
  DECISION_KIND_THROTTLE: { text: "Throttled", tone: "warn" },
  DECISION_KIND_RELEASE: { text: "Released", tone: "good" },
  DECISION_KIND_EVICT: { text: "Evicted", tone: "bad" },
  DECISION_KIND_EVICTION_REFUSED: { text: "Eviction refused", tone: "warn" },
  DECISION_KIND_DELETE: { text: "Deleted", tone: "bad" },
  DECISION_KIND_KILL: { text: "Killed", tone: "bad" },
  DECISION_KIND_RESIZE: { text: "Resized", tone: "good" },
};

const mostPods = 3;

/** The reason of a resize begins with a container's name, which must not get a capital. */
const why = ({ kind, reason }: V1Decision) => sentence(kind === "DECISION_KIND_RESIZE" && reason ? `changed ${reason}` : reason);

export const decisionColumns: Column<V1Decision>[] = [
  { title: "Time", class: "tight", cell: ({ time }) => moment(time) },
  {
    title: "Action",
    cell: ({ kind = "DECISION_KIND_UNSPECIFIED" }) => <Badge tone={actions[kind]?.tone}>{actions[kind]?.text ?? kind}</Badge>,
  },
  {
    title: "Pods",
    class: "name",
    cell: ({ pods = [] }) => {
      const names = pods.slice(0, mostPods).map((pod) => `${pod.namespace}/${pod.name}`);
      return names.join(", ") + (pods.length > mostPods ? ` and ${pods.length - mostPods} more` : "");
    },
  },
  { title: "Why", class: "name", cell: why },
];
