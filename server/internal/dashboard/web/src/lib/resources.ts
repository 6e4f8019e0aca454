import type { V1Resource, V1Resources } from "../api/schema";
import { number, unknown } from "./format";

export interface Resource {
  id: string;
  label: string;
  wire: V1Resource;
  field: keyof V1Resources;
}

export const cpu: Resource = { id: "cpu", label: "CPU", wire: "RESOURCE_CPU", field: "cpuCores" };
export const memory: Resource = { id: "memory", label: "Memory", wire: "RESOURCE_MEMORY", field: "memoryBytes" };
export const disk: Resource = { id: "disk", label: "Disk", wire: "RESOURCE_DISK", field: "diskBytes" };

export const lentResources = [cpu, memory] as const;
export const allResources = [cpu, memory, disk] as const;

/** CPU and memory, and disk if any of some amounts has it. */
export function resourcesIn(...amounts: (V1Resources | undefined)[]): readonly [Resource, ...Resource[]] {
  return amounts.some((of) => of?.diskBytes !== undefined) ? allResources : lentResources;
}

/** Gives cores or bytes exactly, as a manifest takes them and as "headroom recommend" prints them. */
export function pasteable(resource: Resource, value: number | undefined): string {
  if (value === undefined) return unknown;
  return resource === cpu ? `${Math.round(1000 * value)}m` : `${Math.ceil(value / 2 ** 20)}Mi`;
}

export interface Unit {
  name: string;
  /** In cores or bytes. */
  size: number;
}

/** The unit that suits an amount. */
export function unitFor(resource: Resource, value: number): Unit {
  if (resource === cpu) return { name: "cores", size: 1 };
  if (Math.abs(value) >= 2 ** 41) return { name: "TiB", size: 2 ** 40 };
  return Math.abs(value) >= 2 ** 30 || value === 0 ? { name: "GiB", size: 2 ** 30 } : { name: "MiB", size: 2 ** 20 };
}

/** Gives cores or bytes with their unit. */
export function quantity(resource: Resource, value: number | undefined): string {
  if (value === undefined) return unknown;
  const unit = unitFor(resource, value);
  return inUnit(value / unit.size, unit);
}

export const inUnit = (value: number, unit: Unit) => `${number(value)} ${unit.name}`.replace(/^1 cores$/, "1 core");

export const amount = (resource: Resource, of: V1Resources | undefined) => quantity(resource, of?.[resource.field]);
