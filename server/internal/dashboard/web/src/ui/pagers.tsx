import { useRef } from "preact/hooks";
import { number } from "../lib/format";
import { setParams, useParam } from "../lib/location";

interface Props {
  param: string;
  text: string;
  backLabel?: string;
  back: string | number | undefined;
  next: string | number | undefined;
}

function Pager({ param, text, backLabel = "Previous", back, next }: Props) {
  const button = (label: string, page: Props["back"]) => (
    <button type="button" disabled={page === undefined} onClick={() => setParams({ [param]: page })}>
      {label}
    </button>
  );
  if (back === undefined && next === undefined) return null;
  return (
    <div class="pager">
      <span class="soft">{text}</span>
      {button(backLabel, back)}
      {button("Next", next)}
    </div>
  );
}

export function NumberPager({ param, page, size, total }: { param: string; page: number; size: number; total: number }) {
  const [first, last] = [(page - 1) * size + 1, Math.min(total, page * size)];
  return (
    <Pager
      param={param}
      text={first > last ? "" : `${number(first)}–${number(last)} of ${number(total)}`}
      back={page > 1 ? Math.max(1, Math.min(page - 1, Math.ceil(total / size))) : undefined}
      next={last < total ? page + 1 : undefined}
    />
  );
}

/** Pages by the server's tokens. They only lead on, so from a shared link the way back is to the first page. */
export function TokenPager({ param, next }: { param: string; next: string | undefined }) {
  const current = useParam(param);
  const before = useRef(new Map<string, string>()).current;
  // While a page loads, next is still that of another page.
  if (next && next !== current && !before.has(next)) before.set(next, current);
  return (
    <Pager
      param={param}
      text=""
      backLabel={current && !before.has(current) ? "First page" : "Previous"}
      back={current ? (before.get(current) ?? "") : undefined}
      next={next || undefined}
    />
  );
}
