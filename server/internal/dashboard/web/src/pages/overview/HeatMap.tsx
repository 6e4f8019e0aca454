import { api } from "../../api/calls";
import type { V1HeatRow } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { count, unknown } from "../../lib/format";
import { usePageNumber } from "../../lib/location";
import type { Resource } from "../../lib/resources";
import { clock, HOUR, moment, seconds, weekday } from "../../lib/time";
import { Ticks } from "../../ui/Bars";
import { NodeFilters, useNodeFilters } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { NodeLink } from "../../ui/links";
import { NumberPager } from "../../ui/pagers";
import { Loaded } from "../../ui/states";
import { NoMatch } from "../usage/NoSamples";
import type { Range } from "../usage/view";

const pageSize = 20;
const levels = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

const shade = (peak: number) => (peak < 0 ? "hatched" : `heat${Math.min(9, Math.floor(peak / 10))}`);
const words = (peak: number) => (peak < 0 ? unknown : `${peak}%`);

export function HeatMap({ resource, range }: { resource: Resource; range: Range }) {
  const page = usePageNumber("page");
  const query = useQuery(
    api.heatMap({ resource: resource.wire, past: `${range.past}s`, ...useNodeFilters(), pageSize, skip: (page - 1) * pageSize }),
    { every: () => 60 },
  );
  return (
    <Card title="Nodes by hour" note="Each hour's peak as a share of capacity, the hottest node first" tools={<NodeFilters />}>
      <Loaded query={query}>
        {({ start, rows = [], totalSize = 0, asOf }) => (
          <>
            {rows.length > 0 ? (
              <Grid rows={rows} start={seconds(start)} end={asOf ? "last sample" : "now"} />
            ) : (
              <NoMatch of="nodes" />
            )}
            <NumberPager param="page" page={page} size={pageSize} total={totalSize} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Grid({ rows, start, end }: { rows: V1HeatRow[]; start: number; end: string }) {
  const hours = rows[0]?.peaks?.map((_, i) => moment(start + i * HOUR)) ?? [];
  const ticks = [0, 0.5].map((share) => start + share * hours.length * HOUR).map((time) => `${weekday(time)}, ${clock(time)}`);
  return (
    <>
      <div class={`heat ${hours.length > 100 ? "dense" : ""}`}>
        {rows.map(({ node, peaks = [], misses = [] }) => (
          <div key={node} class="row">
            <NodeLink name={node} />
            <div class="cells" role="img" aria-label={`The bound was exceeded in ${count(misses.length, "hour")}`}>
              {peaks.map((peak, i) => (
                <i
                  key={start + i * HOUR}
                  class={`${shade(peak)} ${misses.includes(i) ? "miss" : ""}`}
                  title={`${hours[i]}: ${words(peak)}${misses.includes(i) ? ", over the bound" : ""}`}
                />
              ))}
            </div>
            <span class="soft">{words(Math.max(-1, ...peaks))}</span>
          </div>
        ))}
        <Ticks labels={[...ticks, end]} />
      </div>
      <div class="legend scale">
        <span>
          0%
          <span class="cells">
            {levels.map((level) => (
              <i key={level} class={shade(10 * level)} />
            ))}
          </span>
          100%
        </span>
        <span>
          <i class="heat3 miss" /> Over the bound
        </span>
        <span>
          <i class="hatched" /> Unknown
        </span>
      </div>
    </>
  );
}
