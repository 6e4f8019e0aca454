import { useEffect, useState } from "preact/hooks";
import { type ApiError, type Call, send } from "./client";
import { silentSince } from "./connection";

export interface Query<T> {
  /** The latest answer. While a changed call is under way, it is that of the call before. */
  data?: T;
  /** Set along with data if only a refresh failed. */
  error?: ApiError;
  loading: boolean;
  reload: () => void;
}

interface Options<T> {
  /** The seconds between refreshes, 30 by default; 0 for none. */
  every?: (data: T | undefined) => number;
  /** The seconds to wait before the first call, so that typing does not make one for each key. */
  delay?: number;
}

export const once = { every: () => 0 };

/** Makes a call whenever it changes, and again from time to time while the tab is in view. With no call, it has no data. */
export function useQuery<T>(call: Call<T> | undefined, { every = () => 30, delay = 0 }: Options<T> = {}): Query<T> {
  const key = JSON.stringify(call);
  const [round, setRound] = useState(0);
  const [last, setLast] = useState<{ key?: string; round?: number; data?: T; error?: ApiError }>({});

  // The key stands for the call, which is a new object at each render.
  useEffect(() => {
    if (!call) return;
    const abort = new AbortController();
    let data = last.key === key ? last.data : undefined;
    const ask = async () => {
      let error: ApiError | undefined;
      try {
        data = await send(call, abort.signal);
      } catch (e) {
        error = e as ApiError;
      }
      if (abort.signal.aborted) return;
      setLast({ key, round, data, error });
      if (every(data) > 0) timer = setTimeout(askIfSeen, 1000 * every(data));
    };
    const askIfSeen = () => {
      if (document.hidden) document.addEventListener("visibilitychange", ask, { once: true, signal: abort.signal });
      else void ask();
    };
    let timer = setTimeout(ask, 1000 * delay);
    // When the server is back, a call that is under way may never end.
    const unsubscribe = silentSince.subscribe(() => {
      if (silentSince.get() === undefined && (data === undefined || every(data) > 0)) setRound((n) => n + 1);
    });
    return () => {
      unsubscribe();
      abort.abort();
      clearTimeout(timer);
    };
  }, [key, round]);

  const reload = () => setRound((n) => n + 1);
  if (!call) return { loading: false, reload };
  const loading = last.key !== key || last.round !== round;
  return { data: last.data, error: loading ? undefined : last.error, loading, reload };
}
