import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { V1GetCallerResponse, V1GetServerInfoResponse } from "../api/schema";

export const Session = createContext<{ caller: V1GetCallerResponse; server: V1GetServerInfoResponse }>({
  caller: {},
  server: {},
});

export const useSession = () => useContext(Session);
