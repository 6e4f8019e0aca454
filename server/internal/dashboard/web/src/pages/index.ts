import type { ComponentType } from "preact";
import { Assessment } from "./assessment/Assessment";
import { Fleet } from "./fleet/Fleet";
import { NodeList } from "./nodes/NodeList";
import { NodePage } from "./nodes/NodePage";
import { Overview } from "./overview/Overview";
import { PlanList } from "./plans/PlanList";
import { PlanPage } from "./plans/PlanPage";
import { RepackList } from "./repack/RepackList";
import { RepackPage } from "./repack/RepackPage";
import { Savings } from "./savings/Savings";
import { WorkloadList } from "./workloads/WorkloadList";
import { WorkloadPage } from "./workloads/WorkloadPage";

interface Section {
  /** The first part of its links. */
  id: string;
  title: string;
  /** An SVG path, stroked in a box of 24 by 24. */
  icon: string;
  /** Whether someone may see it who may read only some namespaces. */
  forTeams?: boolean;
  /** Its pages, by the number of names that follow the id in the link. */
  views: Record<number, ComponentType<{ names: string[] }>>;
}

/** The navigation, in order. A new page needs only a line here. */
export const sections: Section[] = [
  { id: "", title: "Overview", icon: "M3 12h4l3-8 4 16 3-8h4", views: { 0: Overview } },
  { id: "assessment", title: "Assessment", icon: "M6 3h12v18H6zM9 8h6M9 12h6M9 16h3", views: { 0: Assessment } },
  { id: "nodes", title: "Nodes", icon: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01", views: { 0: NodeList, 1: NodePage } },
  {
    id: "workloads",
    title: "Workloads",
    icon: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
    forTeams: true,
    views: { 0: WorkloadList, 2: WorkloadPage },
  },
  { id: "plans", title: "Share plans", icon: "M4 6h16v14H4zM4 11h16M8 3v5M16 3v5", views: { 0: PlanList, 1: PlanPage } },
  { id: "repack", title: "Repack", icon: "M4 8h15l-4-4M20 16H5l4 4", views: { 0: RepackList, 1: RepackPage } },
  { id: "savings", title: "Savings", icon: "M3 17l6-6 4 4 8-8M15 7h6v6", forTeams: true, views: { 0: Savings } },
  { id: "fleet", title: "Fleet", icon: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z", views: { 0: Fleet } },
];
