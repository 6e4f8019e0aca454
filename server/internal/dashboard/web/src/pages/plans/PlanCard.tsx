import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import type { Call } from "../../api/client";
import type { V1Plan } from "../../api/schema";
import { useAction } from "../../api/useAction";
import { count } from "../../lib/format";
import { href } from "../../lib/route";
import { Confirm } from "../../ui/Confirm";
import { Badge, Card, type Tone } from "../../ui/layout";
import { Failure, InView } from "../../ui/states";
import { lendingReason } from "./reason";
import { useMayEdit } from "./rights";
import { formatSelector } from "./selector";
import { useUnsaved } from "./unsaved";
import { describeSlot } from "./week";
import { ABORTED, planFailure } from "./wording";

const tones: Record<string, Tone> = { Open: "good", Closing: "warn", Invalid: "bad" };

/** One plan of the list. After each change it gives onOutcome a sentence, or "" if the change failed. */
export function PlanCard({ plan, onOutcome }: { plan: V1Plan; onOutcome: (news: string) => void }) {
  const { name = "", spec = {}, status = {} } = plan;
  const action = useAction();
  const mayEdit = useMayEdit();
  const unsaved = useUnsaved(name);
  // The list is refreshed behind the dialog, and only the version that the user saw may be deleted.
  const [doomed, setDoomed] = useState<V1Plan>();
  const verb = spec.enabled === false ? "Enable" : "Disable";

  async function change(call: Call<unknown>, then: () => string) {
    let news = "";
    await action.run(call, () => {
      news = then();
    });
    onOutcome(news);
  }
  function toggle(click: MouseEvent) {
    // The second click of a double click would find the button reversed, and undo the first.
    if (click.detail > 1) return;
    void change(api.updatePlan({ ...plan, spec: { ...spec, enabled: verb === "Enable" } }), () => `${verb}d ${name}.`);
  }
  function remove(seen: V1Plan) {
    void change(api.deletePlan(seen), () => {
      unsaved.discard();
      return `Deleted ${name}.`;
    });
  }

  const note = (
    <>
      <Badge tone={tones[status.state ?? ""]}>{status.state}</Badge> {lendingReason(status)}{" "}
      {unsaved.edits && <Badge tone="warn">Unsaved draft</Badge>}
    </>
  );
  const tools = (
    <>
      <a class="button" href={href(["plans", name])} aria-label={`${mayEdit ? "Edit" : "View"} ${name}`}>
        {mayEdit ? "Edit" : "View"}
      </a>
      {mayEdit && (
        <>
          <button type="button" aria-label={`${verb} ${name}`} aria-busy={action.busy} onClick={toggle} onKeyDown={ignoreHeldKey}>
            {verb}
          </button>
          <button type="button" aria-label={`Delete ${name}`} onClick={() => setDoomed(plan)}>
            Delete
          </button>
        </>
      )}
    </>
  );
  return (
    <Card title={name} note={note} tools={tools}>
      {action.error && (
        <InView>
          <Failure error={planFailure(name, action.error)}>
            {action.error.code === ABORTED && "Nothing was done. Check the plan as it is now, and try again."}
          </Failure>
        </InView>
      )}
      <Facts plan={plan} />
      {doomed && (
        <Confirm
          title={`Delete ${name}?`}
          action="Delete plan"
          onConfirm={() => remove(doomed)}
          onClose={() => setDoomed(undefined)}
        >
          Nodes that no other plan opens stop lending, and their batch pods are evicted after the grace period.
        </Confirm>
      )}
    </Card>
  );
}

/** Enter presses a button again and again while it is held. */
function ignoreHeldKey(event: KeyboardEvent) {
  if (event.repeat && event.key === "Enter") event.preventDefault();
}

function Facts({ plan: { spec = {}, status = {} } }: { plan: V1Plan }) {
  const limits = [spec.max?.cpu && `${spec.max.cpu} CPU`, spec.max?.memory && `${spec.max.memory} memory`].filter(Boolean);
  const when = spec.slots?.length ? `${spec.slots.map(describeSlot).join("; ")} (${spec.timeZone || "UTC"})` : "Always";
  return (
    <dl class="facts">
      <div>
        <dt>Nodes</dt>
        <dd>{formatSelector(spec.nodeSelector) || "All"}</dd>
      </div>
      <div>
        <dt>Lending</dt>
        <dd>
          {status.lendingNodes} of {count(status.selectedNodes, "node")}
        </dd>
      </div>
      <div>
        <dt>At most</dt>
        <dd>{limits.join(", ") || "All that is idle"}</dd>
      </div>
      <div>
        <dt>When</dt>
        <dd>
          {when}
          {Boolean(spec.blackouts?.length) && `, but for ${count(spec.blackouts?.length, "blackout")}`}
        </dd>
      </div>
    </dl>
  );
}
