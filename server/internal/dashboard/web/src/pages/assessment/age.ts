import type { V1AssessmentSummary } from "../../api/schema";
import { DAY, seconds } from "../../lib/time";
import { useSession } from "../../shell/session";

export const isOld = (summary: V1AssessmentSummary | undefined, time: number) => time - seconds(summary?.historyEnd) > 7 * DAY;

/** The command that assesses the cluster for this server. */
export function usePublishCommand(): string {
  return useSession().server.plansInCluster
    ? "kubectl headroom assess --prometheus URL --publish --in-cluster"
    : "headroom assess --prometheus URL --publish --server ADDRESS";
}
