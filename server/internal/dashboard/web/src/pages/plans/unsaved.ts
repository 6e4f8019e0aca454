// The edits that have not been saved. They are kept for the tab, and so outlast the form, a new sign-in and a reload.
import type { V1Plan } from "../../api/schema";
import { signOuts } from "../../api/token";
import { recall, remember } from "../../lib/storage";
import { createStore, useStore } from "../../lib/store";
import { useSession } from "../../shell/session";
import type { Draft } from "./draft";

export interface Edits {
  name: string;
  draft: Draft;
  /** The version of the stored plan that they were made to. A new plan has none. */
  version?: string;
}

type Kept = Record<string, Edits | undefined>;

function recallAll(): Kept {
  try {
    return JSON.parse(recall("sessionStorage", "drafts"));
  } catch {
    return {};
  }
}

const kept = createStore(recallAll());
kept.subscribe(() => remember("sessionStorage", "drafts", JSON.stringify(kept.get())));
signOuts.subscribe(() => kept.set({}));
// A sign-out in another tab may have been noticed before this module was loaded.
if (signOuts.get() > 0) kept.set({});

/** Gives the caller's edits in the form that a link names. */
export function useUnsaved(form: string) {
  const key = JSON.stringify([useSession().caller.name ?? "", form]);
  const keep = (edits: Edits | undefined) => kept.set({ ...kept.get(), [key]: edits });

  /** Takes note that some edits are saved, and reports whether the form has had none since. */
  function settle(sent: Edits, saved: V1Plan | undefined): boolean {
    const latest = kept.get()[key];
    if (latest === undefined || latest === sent) {
      keep(undefined);
      return true;
    }
    if (latest.name === saved?.name) keep({ ...latest, version: saved.version });
    return false;
  }

  return { edits: useStore(kept)[key], keep, discard: () => keep(undefined), settle };
}
