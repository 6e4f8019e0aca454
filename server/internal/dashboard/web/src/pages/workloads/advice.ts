// A recommendation in the words and figures of "headroom recommend".
import type { V1ContainerRecommendation, V1Evidence } from "../../api/schema";
import { allResources, pasteable, type Resource } from "../../lib/resources";
import { duration, withLocalTimes } from "../../lib/time";

export function basis(evidence: V1Evidence | undefined): string {
  if (evidence?.basis === "BASIS_HISTORY") return `${duration(Number.parseFloat(evidence.history ?? "0"))} of history`;
  return evidence?.basis === "BASIS_REQUESTS" ? "requests" : "nothing reliable";
}

/** Whether the container has a request that the evidence is too weak to lower. */
export function isHeld({ requests, evidence = [] }: V1ContainerRecommendation, resource: Resource): boolean {
  return (
    requests?.[resource.field] !== undefined && evidence.some((e) => e.resource === resource.wire && e.basis === "BASIS_REQUESTS")
  );
}

/** The FITTING column of "headroom recommend". */
export function fitting({ requests, fitting = [] }: V1ContainerRecommendation, resource: Resource): string {
  const found = fitting.find((f) => f.resource === resource.wire);
  if (!found) return "no change: disk is never fitted";
  const { request, reasons = [] } = found;
  const changes = request !== undefined && request !== requests?.[resource.field];
  const outcome = changes ? `gives ${pasteable(resource, request)}` : "no change";
  return reasons.length > 0 ? `${outcome}: ${withLocalTimes(reasons.join("; "))}` : outcome;
}

const manifestNames: Record<string, string> = { cpu: "cpu", memory: "memory", disk: "ephemeral-storage" };

/** The steady requests, for a pod's template. It is empty if there are none. */
export function manifest(containers: V1ContainerRecommendation[]): string {
  const named = containers.filter(({ name }) => name);
  const blocks = (named.length > 0 ? named : containers).flatMap(({ name, recommended }) => {
    const requests = allResources.flatMap((resource) => {
      const value = recommended?.[resource.field];
      return value === undefined ? [] : [`    ${manifestNames[resource.id]}: ${pasteable(resource, value)}`];
    });
    if (requests.length === 0) return [];
    const lines = ["resources:", "  requests:", ...requests];
    return name ? [`- name: ${JSON.stringify(name)}`, ...lines.map((line) => `  ${line}`)] : lines;
  });
  return blocks.join("\n");
}
