import { api, type Subject } from "../../api/calls";
import { useQuery } from "../../api/useQuery";
import { useParam } from "../../lib/location";
import { amount } from "../../lib/resources";
import { hourSpans, localZone, twoDigits } from "../../lib/time";
import { type Bar, Bars } from "../../ui/Bars";
import { Card } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { useResource } from "./view";

export function PeakHours({ subject }: { subject: Subject }) {
  const resource = useResource();
  const query = useQuery(api.peakHours(subject, { container: useParam("container"), timeZone: localZone() }), {
    every: () => 600,
  });
  return (
    <Card title="Peak hours" note={`${resource.label} on a typical day`}>
      <Loaded query={query}>
        {({ peaks, typicalPeaks = [] }) => {
          const found = peaks?.find((peak) => peak.resource === resource.wire);
          if (!found) return <Empty title="No typical day yet">It takes a day of samples.</Empty>;
          const { hours = [], busiestHour = 0 } = found;
          const bars = typicalPeaks.map(
            (peak, hour): Bar => ({
              name: `${twoDigits(hour)}:00`,
              text: amount(resource, peak),
              layers: [{ value: peak[resource.field], tone: hours.includes(hour) ? "used" : "peak" }],
            }),
          );
          const highest = `${amount(resource, typicalPeaks[busiestHour])} at ${twoDigits(busiestHour)}:00`;
          const shape = hours.length ? `Peaks ${hourSpans(hours).join(", ")}` : "Usage is flat";
          const hasGaps = typicalPeaks.some((peak) => peak[resource.field] === undefined);
          const caption = `${shape}${hasGaps ? " in the hours that have samples" : ""}, with ${highest}.`;
          return <Bars label="Peak hours" bars={bars} caption={caption} ticks={["00", "06", "12", "18", "24"]} />;
        }}
      </Loaded>
    </Card>
  );
}
