import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import type { V1Plan } from "../../api/schema";
import { useAction } from "../../api/useAction";
import { once, useQuery } from "../../api/useQuery";
import { download } from "../../lib/download";
import { href, parseRoute } from "../../lib/route";
import { createStore } from "../../lib/store";
import { Page } from "../../ui/layout";
import { Failure, InView, Loaded, Notice } from "../../ui/states";
import { Advanced } from "./Advanced";
import { Basics } from "./Basics";
import { Blackouts } from "./Blackouts";
import { type Draft, draftOf, specOf } from "./draft";
import { Preview } from "./Preview";
import { ReadOnlyNotice, useMayEdit } from "./rights";
import { Schedule } from "./Schedule";
import { type Edits, useUnsaved } from "./unsaved";
import { ABORTED, planFailure } from "./wording";
import { manifest } from "./yaml";

/** Stands for a name in the link to the empty form. No plan can have it. */
export const newPlan = "_new";

/** The name of the plan that the form has saved, for the list to announce. */
export const justSaved = createStore("");

export function PlanPage({ names: [name = ""] }: { names: string[] }) {
  // It is not refreshed: saving has to name the version that the edits were made to.
  const query = useQuery(name === newPlan ? undefined : api.plan(name), once);
  return (
    <Page title={name === newPlan ? "New share plan" : name} note={name !== newPlan && "Share plan"}>
      <ReadOnlyNotice />
      {name === newPlan ? (
        <Editor reload={query.reload} />
      ) : (
        <Loaded query={{ ...query, error: query.error && planFailure(name, query.error) }}>
          {({ plan }) => <Editor stored={plan} reload={query.reload} />}
        </Loaded>
      )}
    </Page>
  );
}

function isShown(form: string): boolean {
  return href(parseRoute(location.hash).path) === href(["plans", form]);
}

function Editor({ stored, reload }: { stored?: V1Plan; reload: () => void }) {
  const form = stored?.name ?? newPlan;
  const unsaved = useUnsaved(form);
  const edits = unsaved.edits ?? { name: stored?.name ?? "", draft: draftOf(stored?.spec ?? {}), version: stored?.version };
  const { name, draft, version } = edits;
  const [restored, setRestored] = useState(unsaved.edits !== undefined);
  // What came of a save or an export is shown until the next edit.
  const [tried, setTried] = useState(false);
  const [savedEarlier, setSavedEarlier] = useState("");
  const action = useAction();
  const mayEdit = useMayEdit();
  const { spec, problem } = specOf(draft);
  const named = /^[a-z\d]([a-z\d.-]*[a-z\d])?$/.test(name);
  const obstacle = problem ?? (named ? undefined : "Give the plan a name of lower-case letters, digits, “-” and “.”.");
  const props = { draft, onChange: (draft: Draft) => edit({ ...edits, draft }) };

  function edit(next: Edits | undefined) {
    unsaved.keep(next);
    setTried(false);
    action.dismiss();
  }
  function startOver() {
    edit(undefined);
    setRestored(false);
    setSavedEarlier("");
    reload();
  }
  function save() {
    setTried(true);
    if (obstacle) return;
    setSavedEarlier("");
    // By the time of the answer, the user may have typed on, or gone to another page.
    void action.run(version ? api.updatePlan({ name, spec, version }) : api.createPlan({ name, spec }), ({ plan }) => {
      const finished = unsaved.settle(edits, plan);
      if (!finished) return setSavedEarlier(name);
      if (!isShown(form)) return;
      justSaved.set(name);
      location.hash = href(["plans"]);
    });
  }
  function exportYAML() {
    setTried(true);
    if (spec && !obstacle) download(`${name}.yaml`, new Blob([manifest(name, spec, version)], { type: "application/yaml" }));
  }

  return (
    <div class="split editor">
      {/* No button submits it, or Enter in Name would create a plan that lends everything, everywhere, always. */}
      <form class="stack" aria-busy={action.busy} onSubmit={(event) => event.preventDefault()}>
        {restored && (
          <Notice>
            <p>This is your draft from earlier, which is not saved.</p>
            <button type="button" onClick={startOver}>
              Discard the draft
            </button>
          </Notice>
        )}
        <Basics {...props} name={name} nameIsFixed={Boolean(version)} onName={(name) => edit({ ...edits, name })} />
        <Schedule {...props} />
        <Blackouts {...props} />
        <Advanced {...props} />
        {savedEarlier && <Notice tone="warn">Saved {savedEarlier}, but not what you have changed since.</Notice>}
        {tried && obstacle && <Notice tone="bad">{obstacle}</Notice>}
        {action.error && (
          <InView>
            <Failure error={planFailure(name, action.error)}>
              {action.error.code === ABORTED && (
                <>
                  Nothing was saved. Export your draft if you want to keep it.{" "}
                  <button type="button" onClick={startOver}>
                    Load the current plan
                  </button>
                </>
              )}
            </Failure>
          </InView>
        )}
        <div class="tools">
          {mayEdit && (
            <button type="button" class="primary" onClick={save}>
              {version ? "Save plan" : "Create plan"}
            </button>
          )}
          <button type="button" class={mayEdit ? "" : "primary"} onClick={exportYAML}>
            Export YAML
          </button>
          <a class="button" href={href(["plans"])} onClick={unsaved.discard}>
            Cancel
          </a>
        </div>
      </form>
      <aside class="stack">
        <Preview spec={spec} problem={problem} />
        {spec && (
          <details class="card">
            <summary>YAML</summary>
            <pre>{manifest(name, spec, version)}</pre>
          </details>
        )}
      </aside>
    </div>
  );
}
