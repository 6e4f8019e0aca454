import { refusals, token } from "./token";

/** A call as data, so that it can be compared and repeated. Its URL is relative, and so works below a proxy's prefix. */
export interface Call<T> {
  url: string;
  method?: "POST" | "PUT" | "DELETE";
  body?: unknown;
  /** Reads an answer that is not one JSON value. */
  read?: (response: Response) => Promise<T>;
}

export class ApiError extends Error {
  constructor(
    message: string,
    /** The HTTP status, or 0 if there was no answer. */
    readonly status: number,
    /** The gRPC code, if the answer had one. */
    readonly code?: number,
  ) {
    super(message);
  }
}

/** Makes a call. It fails with an ApiError only. */
export async function send<T>(call: Call<T>, signal?: AbortSignal, bearer = token.get()): Promise<T> {
  const headers = new Headers(call.method ? { "Content-Type": "application/json" } : {});
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  const request = { method: call.method, body: JSON.stringify(call.body), headers, signal, cache: "no-store" } as const;
  const response = await fetch(call.url, request).catch(() => {
    throw new ApiError("The server cannot be reached.", 0);
  });
  if (!response.ok) {
    if (response.status === 401 && call.url !== "v1/caller") refusals.set(refusals.get() + 1);
    const body: { message?: string; code?: number } | null = await response.json().catch(() => null);
    throw new ApiError(body?.message ?? `The server answered with status ${response.status}.`, response.status, body?.code);
  }
  return (call.read ? call.read(response) : response.json()).catch(() => {
    throw new ApiError("The answer was cut short, or did not come from Headroom.", 0);
  });
}
