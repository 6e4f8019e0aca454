// Every call that the dashboard makes. schema.ts is generated from the OpenAPI document by "npm run types".
import { type Params, withParams } from "../lib/route";
import type { Call } from "./client";
import type * as S from "./schema";

/** Whose usage a call is about. */
export type Subject = { node: string } | { namespace: string; workload: string };

const escaped = encodeURIComponent;

function path(subject: Subject) {
  return "node" in subject
    ? `nodes/${escaped(subject.node)}`
    : `namespaces/${escaped(subject.namespace)}/workloads/${escaped(subject.workload)}`;
}

function get<T>(route: string, params: Params = {}): Call<T> {
  return { url: withParams(`v1/${route}`, params) };
}

/** If every node is stale, the answer is as of the last sample, and has that time for the page to show. */
function look<T>(route: string, params: Params = {}): Call<T> {
  return get(route, { fromLastSample: true, ...params });
}

/** Reads a stream, which has one result or error a line. */
async function results<T>(response: Response): Promise<T[]> {
  const lines = (await response.text()).split("\n").filter(Boolean);
  return lines.map((line) => {
    const { result } = JSON.parse(line) as { result?: T };
    if (!result) throw new Error(line);
    return result;
  });
}

export const api = {
  caller: () => get<S.V1GetCallerResponse>("caller"),
  server: () => get<S.V1GetServerInfoResponse>("server"),
  overview: (params: Params) => look<S.V1GetOverviewResponse>("overview", params),
  assessment: () => get<S.V1GetAssessmentResponse>("assessment"),
  heatMap: (params: Params) => look<S.V1GetHeatMapResponse>("heat-map", params),

  nodes: (params: Params) => look<S.V1ListNodesResponse>("nodes", params),
  node: (node: string) => look<S.V1GetNodeResponse>(path({ node })),
  quota: (node: string) => get<S.V1GetQuotaResponse>(`${path({ node })}/quota`),
  score: (node: string) => get<S.V1GetScoreResponse>("score", { node }),
  decisions: (params: Params) => get<S.V1ListDecisionsResponse>("decisions", params),
  rollups: (params: Params): Call<S.V1ReadRollupsResponse[]> => ({ ...get("rollups", params), read: results }),
  workloads: (params: Params) => look<S.V1ListWorkloadsResponse>("workloads", params),
  workload: (subject: Subject) => look<S.V1GetWorkloadResponse>(path(subject)),
  recommendations: (params: Params) => look<S.V1ListRecommendationsResponse>("recommendations", params),
  history: (subject: Subject, params: Params) => get<S.V1GetHistoryResponse>(`${path(subject)}/history`, params),
  forecast: (subject: Subject, params: Params) => get<S.V1GetForecastResponse>(`${path(subject)}/forecast`, params),
  peakHours: (subject: Subject, params: Params) => get<S.V1GetPeakHoursResponse>(`${path(subject)}/peak-hours`, params),

  plans: () => get<S.V1ListPlansResponse>("plans"),
  plan: (name: string) => get<S.V1GetPlanResponse>(`plans/${escaped(name)}`),
  createPlan: (body: S.V1Plan): Call<S.V1CreatePlanResponse> => ({ url: "v1/plans", method: "POST", body }),
  updatePlan: ({ name = "", spec, version }: S.V1Plan): Call<S.V1UpdatePlanResponse> => ({
    url: `v1/plans/${escaped(name)}`,
    method: "PUT",
    body: { spec, version },
  }),
  deletePlan: ({ name = "", version }: S.V1Plan): Call<S.V1DeletePlanResponse> => ({
    url: withParams(`v1/plans/${escaped(name)}`, { version }),
    method: "DELETE",
  }),
  previewPlan: (body: S.V1PlanSpec): Call<S.V1PreviewPlanResponse> => ({ url: "v1/plan-previews", method: "POST", body }),

  repacks: () => get<S.V1ListRepacksResponse>("repacks"),
  repack: (name: string) => get<S.V1GetRepackResponse>(`repacks/${escaped(name)}`),

  fleet: () => get<S.V1GetFleetResponse>("fleet"),
  savings: (params: Params) => get<S.V1GetSavingsResponse>("savings", params),
  savingsFile: (params: Params): Call<Blob> => ({ ...get("savings.csv", params), read: (response) => response.blob() }),
};
