import { useEffect, useState } from "preact/hooks";
import { api } from "../api/calls";
import { refusals, signOut, token } from "../api/token";
import { once, useQuery } from "../api/useQuery";
import { Loaded, Notice } from "../ui/states";
import { Brand, Frame } from "./Frame";
import { SignIn } from "./SignIn";
import { Session } from "./session";

export function App() {
  const [visit, setVisit] = useState(0);
  useEffect(() => token.subscribe(() => setVisit((n) => n + 1)), []);
  // Each sign-in starts afresh, so nothing that one caller loaded is shown to the next.
  return <Gate key={visit} />;
}

/** Finds out who is calling, and asks for a token if the server wants one. */
function Gate() {
  const caller = useQuery(api.caller(), once);
  const server = useQuery(caller.data?.mayRead ? api.server() : undefined, once);
  useEffect(() => refusals.subscribe(caller.reload), []);

  const isTeam = Boolean(caller.data?.namespaces?.length);
  if (caller.data && (server.data || isTeam) && caller.error?.status !== 401) {
    return (
      <Session.Provider value={{ caller: caller.data, server: server.data ?? {} }}>
        <Frame />
      </Session.Provider>
    );
  }
  return (
    <main class="door stack">
      <Brand />
      {caller.error?.status === 401 ? (
        <SignIn expired={token.get() !== ""} />
      ) : (
        <Loaded query={caller}>
          {({ mayRead, name }) => (mayRead ? <Loaded query={server}>{() => null}</Loaded> : <NoRights name={name} />)}
        </Loaded>
      )}
    </main>
  );
}

function NoRights({ name }: { name?: string }) {
  return (
    <Notice tone="bad">
      <p>
        <strong>{name} may not read from this server.</strong> Ask an admin for the viewer role, or for the right to view a
        namespace that has workloads.
      </p>
      {token.get() && (
        <button type="button" onClick={signOut}>
          Sign out
        </button>
      )}
    </Notice>
  );
}
