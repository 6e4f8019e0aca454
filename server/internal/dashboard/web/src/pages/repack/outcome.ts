// What a repack has done, as against what it planned.

import type { V1Repack } from "../../api/schema";
import { number, unknown } from "../../lib/format";

export const isLive = (repack: V1Repack | undefined) => repack?.phase === "Pending" || repack?.phase === "Running";
export const isProposal = ({ phase }: V1Repack) => phase === "Proposed";
export const isCutShort = ({ phase }: V1Repack) => phase === "Ended" || phase === "Stopped";

/** How far the steps that are done have taken a node. */
export interface Reached {
  stage: "untouched" | "partly" | "done";
  pods: number;
}

/** Replays the steps that are done, and gives the result by the node's name. */
export function reached({ nodes = [], steps = [], stepsDone = 0, finishedNodes = [] }: V1Repack) {
  const states = new Map<string | undefined, Reached>();
  for (const { name, before } of nodes) states.set(name, { stage: "untouched", pods: before?.pods ?? 0 });
  const finished = new Set<string | undefined>(finishedNodes);
  const waiting = new Set<string | undefined>();
  function change(name: string | undefined, pods: number) {
    const state = states.get(name);
    if (state) states.set(name, { stage: "done", pods: state.pods + pods });
  }
  for (const [index, { node, moves = [] }] of steps.entries()) {
    for (const { from, to } of moves) {
      if (index < stepsDone || finished.has(node)) {
        change(from, -1);
        change(to, 1);
      } else {
        waiting.add(from).add(to);
      }
    }
  }
  for (const [name, state] of states) {
    if (state.stage === "done" && waiting.has(name)) state.stage = "partly";
  }
  return states;
}

/** Counts the nodes in use after the steps that are done. */
export function nodesInUse(repack: V1Repack): number {
  const states = reached(repack);
  let inUse = repack.nodesBefore ?? 0;
  for (const { name, before } of repack.nodes ?? []) {
    inUse += Math.sign(states.get(name)?.pods ?? 0) - Math.sign(before?.pods ?? 0);
  }
  return inUse;
}

/** Sums up a repack of the list, which has no steps to replay. */
export function nodesOutcome(repack: V1Repack): string {
  const { nodesBefore, nodesAfter, finishedNodes = [], goal } = repack;
  if (!nodesBefore) return unknown;
  if (isCutShort(repack)) {
    return `${number(finishedNodes.length)} of ${number(nodesBefore)} ${goal === "balance" ? "relieved" : "freed"}`;
  }
  const change = `${number(nodesBefore)} → ${number(nodesAfter)}`;
  return isLive(repack) ? `${change} planned` : change;
}
