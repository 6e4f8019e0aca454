import { allResources } from "../../lib/resources";
import type { DraftProps } from "./draft";
import { Field } from "./Field";

const levels = ["target", "throttle", "eviction", "critical"];

// A target's default is the server's own setting, which the API does not give.
const usualLevels: Record<string, string[]> = {
  cpu: ["Server's", "80", "90", "95"],
  memory: ["Server's", "85", "90", "95"],
  disk: ["Server's", "78", "81", "84"],
};

export function Advanced(props: DraftProps) {
  return (
    <details class="card">
      <summary>Advanced</summary>
      <div class="fields">
        <Field {...props} path="leadTime" usual="15m" hint="No batch pod starts this long before closing" />
        <Field {...props} path="gracePeriod" usual="5m" hint="Batch pods run on this long after closing" />
        <Field {...props} path="risk.cpu" usual="Server's" hint="From 0.01% to 50%" />
        <Field {...props} path="risk.memory" usual="Server's" hint="From 0.01% to 50%" />
        <Field {...props} path="ioLimit.bytesPerSecond" usual="No limit" hint="As 50Mi, for all batch of a node" />
        <Field {...props} path="ioLimit.operationsPerSecond" usual="No limit" />
        <Field {...props} path="pageCacheReserve" usual="0" hint="Idle memory to keep, as 8Gi or 25%" />
      </div>
      <h3>Watermarks</h3>
      <p class="soft">In percent of capacity, each above the one before.</p>
      <div class="fields four">
        {allResources.flatMap(({ id }) =>
          levels.map((level, i) => (
            <Field {...props} key={id + level} path={`watermarks.${id}.${level}`} usual={usualLevels[id]?.[i] ?? ""} />
          )),
        )}
      </div>
      <h3>Pressure</h3>
      <p class="soft">The percentage of time that protected work may wait before the agent steps in.</p>
      <div class="fields four">
        <Field {...props} path="pressure.cpu" usual="10" />
        <Field {...props} path="pressure.memory" usual="10" />
        <Field {...props} path="pressure.io" usual="10" />
      </div>
    </details>
  );
}
