// Whether the server still answers. Calls cannot tell: they are half a minute apart, some are slow, and one that a stalled
// port forward has swallowed never fails.
import { createStore } from "../lib/store";
import { now } from "../lib/time";

/** In milliseconds. */
const pause = 2000;
const patience = 4000;

/** The time of the server's last answer while it gives none, and otherwise undefined. */
export const silentSince = createStore<number | undefined>(undefined);

async function answers(): Promise<boolean> {
  try {
    const response = await fetch("healthz", { cache: "no-store", signal: AbortSignal.timeout(patience) });
    await response.text();
    // A refusal is an answer too, but a proxy's own error is not.
    return response.status < 500;
  } catch {
    return false;
  }
}

/** Asks again and again while the tab is in view, until the function that it returns is called. */
export function watchConnection(): () => void {
  let lastAnswer = now();
  let stopped = false;
  async function check() {
    if (stopped) return;
    if (!document.hidden) {
      const answered = await answers();
      if (answered) lastAnswer = now();
      const since = answered ? undefined : lastAnswer;
      if (since !== silentSince.get()) silentSince.set(since);
    }
    setTimeout(check, pause);
  }
  setTimeout(check, pause);
  return () => {
    stopped = true;
  };
}
