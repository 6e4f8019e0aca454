import { useState } from "preact/hooks";
import { type ApiError, type Call, send } from "./client";

/** Makes the calls behind a button, one at a time, and keeps the last failure. */
export function useAction() {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<ApiError>();
  async function run<T>(call: Call<T>, then: (answer: T) => void) {
    if (busy) return;
    setBusy(true);
    setError(undefined);
    await send(call).then(then, setError);
    setBusy(false);
  }
  return { run, busy, error, dismiss: () => setError(undefined) };
}
