import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api } from "../../api/calls";
import type { V1Plan } from "../../api/schema";
import { useAction } from "../../api/useAction";
import { useQuery } from "../../api/useQuery";
import { count } from "../../lib/format";
import { href } from "../../lib/route";
import { Confirm } from "../../ui/Confirm";
import { Badge, Card, Page, type Tone } from "../../ui/layout";
import { Empty, Failure, Loaded, Notice } from "../../ui/states";
import { justSaved, newPlan } from "./PlanPage";
import { lendingReason } from "./reason";
import { ReadOnlyNotice, useMayEdit } from "./rights";
import { formatSelector } from "./selector";
import { describeSlot } from "./week";

const tones: Record<string, Tone> = { Open: "good", Closing: "warn", Invalid: "bad" };

export function PlanList() {
  const query = useQuery(api.plans(), { every: () => 10 });
  const action = useAction();
  const mayEdit = useMayEdit();
  const [news, setNews] = useState(justSaved.get() && `Saved ${justSaved.get()}.`);
  const [doomed, setDoomed] = useState<string>();
  useEffect(() => justSaved.set(""), []);

  const done = (text: string) => () => {
    setNews(text);
    query.reload();
  };
  function toggle(plan: V1Plan) {
    const enabled = plan.spec?.enabled === false;
    return action.run(
      api.updatePlan({ ...plan, spec: { ...plan.spec, enabled } }),
      done(`${enabled ? "Enabled" : "Disabled"} ${plan.name}.`),
    );
  }

  return (
    <Page
      title="Share plans"
      note="Which nodes lend, how much at most, and when"
      tools={
        <a class="button primary" href={href(["plans", newPlan])}>
          {mayEdit ? "New plan" : "Draft a plan"}
        </a>
      }
    >
      <ReadOnlyNotice />
      {action.error ? <Failure error={action.error} /> : news && <Notice tone="good">{news}</Notice>}
      <Loaded query={{ ...query, loading: query.loading || action.busy }}>
        {({ plans = [] }) => (
          <>
            {plans.length === 0 && (
              <Empty title="No share plans, so nothing is lent">
                Start one, and see what it would have lent last week before you save it.
              </Empty>
            )}
            {plans.map((plan) => {
              const verb = plan.spec?.enabled === false ? "Enable" : "Disable";
              return (
                <Summary key={plan.name} plan={plan}>
                  <a class="button" href={href(["plans", plan.name])} aria-label={`${mayEdit ? "Edit" : "View"} ${plan.name}`}>
                    {mayEdit ? "Edit" : "View"}
                  </a>
                  {mayEdit && (
                    <>
                      <button type="button" aria-label={`${verb} ${plan.name}`} onClick={() => toggle(plan)}>
                        {verb}
                      </button>
                      <button type="button" aria-label={`Delete ${plan.name}`} onClick={() => setDoomed(plan.name)}>
                        Delete
                      </button>
                    </>
                  )}
                </Summary>
              );
            })}
          </>
        )}
      </Loaded>
      {doomed && (
        <Confirm
          title={`Delete ${doomed}?`}
          action="Delete plan"
          onConfirm={() => action.run(api.deletePlan(doomed), done(`Deleted ${doomed}.`))}
          onClose={() => setDoomed(undefined)}
        >
          Nodes that no other plan opens stop lending, and their batch pods are evicted after the grace period.
        </Confirm>
      )}
    </Page>
  );
}

function Summary({ plan: { name, spec = {}, status = {} }, children }: { plan: V1Plan; children: ComponentChildren }) {
  const limits = [spec.max?.cpu && `${spec.max.cpu} CPU`, spec.max?.memory && `${spec.max.memory} memory`].filter(Boolean);
  const when = spec.slots?.length ? `${spec.slots.map(describeSlot).join("; ")} (${spec.timeZone || "UTC"})` : "Always";
  const note = (
    <>
      <Badge tone={tones[status.state ?? ""]}>{status.state}</Badge> {lendingReason(status)}
    </>
  );
  return (
    <Card title={name} note={note} tools={children}>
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
    </Card>
  );
}
