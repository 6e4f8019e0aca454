import type { V1Repack } from "../../api/schema";
import { Badge, type Tone } from "../../ui/layout";

const tones: Record<string, Tone> = { Proposed: "bound", Running: "used", Succeeded: "good", Ended: "warn", Stopped: "bad" };

export const titleOf = (name = "") => (name === "@proposal" ? "Proposal" : name);
export const goalOf = ({ goal }: V1Repack) => (goal === "balance" ? "Relieve hot nodes" : "Free nodes");

export function Phase({ phase = "" }: { phase: string | undefined }) {
  return <Badge tone={tones[phase]}>{phase}</Badge>;
}
