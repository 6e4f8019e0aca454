import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { unknown } from "../lib/format";

/** A colour with one meaning on every page. */
export type Tone = "used" | "peak" | "requested" | "bound" | "lent" | "idle" | "good" | "warn" | "bad" | "plain";

interface Titled {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ as: Title, title, note, tools }: Partial<Titled> & { as: "h1" | "h2" }) {
  return (
    <header class="heading">
      <div>
        <Title>{title}</Title>
        {note && <p class="soft">{note}</p>}
      </div>
      {tools && <div class="tools">{tools}</div>}
    </header>
  );
}

export function Page({ children, ...heading }: Titled) {
  useEffect(() => {
    document.title = `${heading.title} · Headroom`;
  }, [heading.title]);
  return (
    <>
      <Heading as="h1" {...heading} />
      {children}
    </>
  );
}

export function Card({ children, ...heading }: Partial<Titled>) {
  return (
    <section class="card">
      {heading.title && <Heading as="h2" {...heading} />}
      {children}
    </section>
  );
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** A bar for a share from 0 to 1, with a tick at another. The numbers are given as text beside it. */
export function Meter({ share, tone, tick }: { share: number | undefined; tone: Tone; tick?: number }) {
  const length = (of: number) => `${100 * Math.min(1, of)}%`;
  return (
    <span class={`meter ${tone} ${share === undefined ? "hatched" : ""}`} aria-hidden="true">
      {share !== undefined && <i style={{ width: length(share) }} />}
      {tick !== undefined && <b style={{ left: length(tick) }} />}
    </span>
  );
}

/** A headline figure. What follows the first space of its value is set smaller, as a unit. */
export function Stat(props: { label: string; value: string; tone: Tone; children?: ComponentChildren }) {
  const [figure, ...unit] = props.value.split(" ");
  return (
    <div class="card stat">
      <span class={`key ${props.tone}`}>{props.label}</span>
      <strong class={figure === unknown ? "soft" : ""}>
        {figure} <small>{unit.join(" ")}</small>
      </strong>
      {props.children}
    </div>
  );
}
