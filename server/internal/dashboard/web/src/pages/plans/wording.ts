// The server names a field by its path in a manifest. The page names it as the form does.
import type { ApiError } from "../../api/client";

/** The label of each input that is not in a list or a watermark, by its path in the spec. */
const labels: Record<string, string> = {
  nodeSelector: "Node labels",
  "max.cpu": "Most CPU of a node",
  "max.memory": "Most memory of a node",
  timeZone: "Time zone of slots and blackouts",
  slots: "Slots",
  blackouts: "Blackouts",
  leadTime: "Lead time",
  gracePeriod: "Grace period",
  "risk.cpu": "CPU risk",
  "risk.memory": "Memory risk",
  "ioLimit.bytesPerSecond": "Disk bytes a second",
  "ioLimit.operationsPerSecond": "Disk operations a second",
  pageCacheReserve: "Page cache reserve",
  "pressure.cpu": "CPU pressure",
  "pressure.memory": "Memory pressure",
  "pressure.io": "I/O pressure",
};

const resources: Record<string, string> = { cpu: "CPU", memory: "Memory", disk: "Disk" };

export function labelOf(path: string): string {
  const [, noun, index, part] = /^(slot|blackout)s\[(\d+)\](?:\.(\w+))?$/.exec(path) ?? [];
  if (noun) {
    const position = Number(index) + 1;
    return part ? `The ${part} of ${noun} ${position}` : `${noun === "slot" ? "Slot" : "Blackout"} ${position}`;
  }
  const [field, resource = "", level = "watermarks"] = path.split(".");
  return field === "watermarks" ? `${resources[resource]} ${level}` : (labels[path] ?? path);
}

/** Rewrites the paths in one of the server's messages. */
export function withLabels(message: string): string {
  return message.replace(/\bspec\.([\w.[\]]+): /g, (_, path: string) => `${labelOf(path)}: `);
}

const NOT_FOUND = 5;
export const ABORTED = 10;

/** Puts the failure of a call about one plan into the page's words. */
export function planFailure(name: string, error: ApiError): ApiError {
  if (error.code === ABORTED) return { ...error, message: `Someone else has changed ${name} meanwhile.` };
  if (error.code === NOT_FOUND) return { ...error, message: `There is no share plan ${name}.` };
  return { ...error, message: withLabels(error.message) };
}
