import type { V1Score } from "../../api/schema";
import { count, number, percent } from "../../lib/format";
import { allResources } from "../../lib/resources";
import { Badge, Card, Meter } from "../../ui/layout";
import { Empty } from "../../ui/states";
import { verdict } from "./verdict";

const verdicts = {
  unknown: { tone: "plain", text: "Not scored yet" },
  within: { tone: "good", text: "Within the risk" },
  chance: { tone: "plain", text: "Near the risk" },
  above: { tone: "bad", text: "Above the risk" },
} as const;

/** Holds the forecast to its promise. */
export function Scores({ scores = [] }: { scores: V1Score[] | undefined }) {
  const scored = allResources.flatMap((resource) => {
    const score = scores.find((score) => score.resource === resource.wire);
    return score?.windows ? [{ resource, score }] : [];
  });
  return (
    <Card title="How often the bound was exceeded" note="In the last 28 days. The tick is your risk.">
      {scored.length === 0 && (
        <Empty title="No bound has been scored yet">
          Each hour's bound is scored when the hour is over. <code>headroom backtest</code> scores your past history now.
        </Empty>
      )}
      {scored.map(({ resource, score }) => {
        const { tone, text } = verdicts[verdict(score)];
        const { missRate = 0, risk = 0 } = score;
        const scale = Math.max(2 * risk, 1.1 * missRate);
        return (
          <div key={resource.id} class="score">
            <p>
              <strong>
                {resource.label} {percent(score.missRate)}
              </strong>
              <Badge tone={tone}>{text}</Badge>
            </p>
            <Meter tone={tone === "plain" ? "requested" : tone} share={missRate / scale} tick={risk / scale} />
            <span class="soft">
              {number(score.misses)} of {count(score.windows, "node-hour")}, at a risk of {percent(score.risk)}
            </span>
          </div>
        );
      })}
    </Card>
  );
}
