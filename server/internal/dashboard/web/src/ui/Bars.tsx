import { useState } from "preact/hooks";
import type { Tone } from "./layout";
import { movedBy } from "./scrub";

export interface Bar {
  name: string;
  /** Its values in words. */
  text: string;
  /** From the back to the front. An undefined value is unknown. */
  layers: { value: number | undefined; tone: Tone }[];
}

/** A bar for each hour or day, where a time axis would be in the wrong zone. The pointer or the arrow keys read one. */
export function Bars({ label, bars, caption, ticks }: { label: string; bars: Bar[]; caption: string; ticks: string[] }) {
  const [at, setAt] = useState<number>();
  const top = Math.max(0, ...bars.flatMap((bar) => bar.layers.map((layer) => layer.value ?? 0))) || 1;
  const chosen = bars[at ?? -1];
  const text = chosen ? `${chosen.name}: ${chosen.text}` : caption;
  return (
    <figure>
      <div
        class={`bars ${bars.length > 100 ? "dense" : ""}`}
        role="slider"
        tabIndex={0}
        aria-label={label}
        aria-valuemax={bars.length - 1}
        aria-valuenow={at ?? 0}
        aria-valuetext={text}
        onKeyDown={(event) => setAt(movedBy(event, at, bars.length) ?? at)}
        onPointerLeave={() => setAt(undefined)}
        onBlur={() => setAt(undefined)}
      >
        {bars.map(({ name, layers }, i) => (
          <span
            key={name}
            class={`${i === at ? "chosen" : ""} ${layers[0]?.value === undefined ? "hatched" : ""}`}
            onPointerEnter={() => setAt(i)}
          >
            {layers.map(({ value = 0, tone }) => (
              <i key={tone} class={tone} style={{ height: `${(100 * value) / top}%` }} />
            ))}
          </span>
        ))}
      </div>
      <Ticks labels={ticks} />
      <figcaption class="soft">{text}</figcaption>
    </figure>
  );
}

/** Labels at even distances, from one edge to the other. */
export function Ticks({ labels }: { labels: string[] }) {
  return (
    <div class="ticks" aria-hidden="true">
      {labels.map((label) => (
        <span key={label}>{label}</span>
      ))}
    </div>
  );
}
