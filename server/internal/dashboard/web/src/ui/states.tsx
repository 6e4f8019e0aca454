import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { ApiError } from "../api/client";
import type { Query } from "../api/useQuery";
import { sentence } from "../lib/format";
import type { Tone } from "./layout";

export function Notice({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

/** Scrolls to its content when that appears, if it would be missed. */
export function InView({ children }: { children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    box.current?.scrollIntoView({ block: "nearest" });
  }, []);
  return <div ref={box}>{children}</div>;
}

/** Says that there is nothing, and how to get something. */
export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

function advice({ status }: ApiError) {
  if (status === 0 || status >= 500)
    return "Check that the server runs, and that any port forward is open. Behind a sign-in proxy, reload the page.";
  if (status === 403) return "Ask an admin for the rights, or sign in as someone else.";
  if (status === 404) return "It may have been removed, or have expired. Look for it in the list.";
  return "";
}

export function Failure({ error, retry, children }: { error: ApiError; retry?: () => void; children?: ComponentChildren }) {
  return (
    <Notice tone="bad">
      <p>
        <strong>{sentence(error.message)}</strong> {advice(error)} {children}
      </p>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </Notice>
  );
}

/** Shows a query's data, or that it is loading or has failed. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ComponentChildren }) {
  const { data, error, loading, reload } = query;
  return (
    <div class="stack" aria-busy={loading}>
      {error && (
        <Failure error={error} retry={reload}>
          {data !== undefined && "What follows is from earlier."}
        </Failure>
      )}
      {data !== undefined
        ? children(data)
        : loading && (
            <p class="loading" role="status">
              Loading…
            </p>
          )}
    </div>
  );
}
