import { useEffect, useState } from "preact/hooks";
import { api } from "../../api/calls";
import { useQuery } from "../../api/useQuery";
import { href } from "../../lib/route";
import { Page } from "../../ui/layout";
import { Empty, Loaded, Notice } from "../../ui/states";
import { PlanCard } from "./PlanCard";
import { justSaved, newPlan } from "./PlanPage";
import { ReadOnlyNotice, useMayEdit } from "./rights";

export function PlanList() {
  const query = useQuery(api.plans(), { every: () => 10 });
  const mayEdit = useMayEdit();
  const [news, setNews] = useState(justSaved.get() && `Saved ${justSaved.get()}.`);
  useEffect(() => justSaved.set(""), []);

  function announce(text: string) {
    setNews(text);
    query.reload();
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
      {news && <Notice tone="good">{news}</Notice>}
      <Loaded query={query}>
        {({ plans = [] }) => (
          <>
            {plans.length === 0 && (
              <Empty title="No share plans, so nothing is lent">
                Start one, and see what it would have lent last week before you save it.
              </Empty>
            )}
            {plans.map((plan) => (
              <PlanCard key={plan.name} plan={plan} onOutcome={announce} />
            ))}
          </>
        )}
      </Loaded>
    </Page>
  );
}
