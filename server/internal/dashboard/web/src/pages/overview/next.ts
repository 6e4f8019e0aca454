import type { V1GetOverviewResponse } from "../../api/schema";
import { count } from "../../lib/format";
import { isOld } from "../assessment/age";

export interface NextAction {
  text: string;
  command?: string;
}

/** The one thing to do now. An assessment says that only while it describes the cluster. */
export function nextAction({ nodes = 0, assessment }: V1GetOverviewResponse, publish: string, time: number): NextAction {
  if (!assessment) return { text: "Find out what the cluster could save. This changes nothing in it.", command: publish };
  if (isOld(assessment, time))
    return { text: "Assess the cluster again, since the last history is over a week old.", command: publish };
  const then = assessment.nodes ?? 0;
  // A node or two may come and go without changing what to do.
  if (nodes > 0 && Math.abs(nodes - then) > Math.max(2, then / 10)) {
    return { text: `Assess the cluster again, since it had ${count(then, "node")} then and has ${nodes} now.`, command: publish };
  }
  const { what, command } = assessment.firstAction ?? {};
  return what ? { text: `${what}.`, command } : { text: "Nothing. The assessment found no step to take." };
}
