import { useLayoutEffect, useRef } from "preact/hooks";
import { signOut, token } from "../api/token";
import { useRoute, useView } from "../lib/location";
import { href } from "../lib/route";
import { useStore } from "../lib/store";
import { theme, toggleTheme } from "../lib/theme";
import { localZone } from "../lib/time";
import { sections } from "../pages";
import { Badge, Page } from "../ui/layout";
import { Empty } from "../ui/states";
import { Silence } from "./Silence";
import { useSession } from "./session";
import { useNamespace, useOwnNamespaces } from "./team";

export function Brand() {
  return (
    <a class="brand" href="#/">
      <img src="assets/icon.svg" alt="" width="28" height="28" />
      Headroom
    </a>
  );
}

/** The navigation, around the page that the link names. */
export function Frame() {
  const { caller, server } = useSession();
  const { path } = useRoute();
  const own = useOwnNamespaces();
  const allowed = own ? sections.filter(({ forTeams }) => forTeams) : sections;
  const [first = allowed[0]?.id, ...names] = path;
  const section = sections.find(({ id }) => id === first);
  const View = section && !allowed.includes(section) ? NotForTeams : (section?.views[names.length] ?? NotFound);
  const namespace = useNamespace();
  const view = useView();
  const place = href(path);
  const main = useRef<HTMLElement>(null);
  const shown = useRef(place);

  // As after loading a page, a screen reader and the Tab key start at the new content.
  useLayoutEffect(() => {
    if (shown.current === place) return;
    shown.current = place;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  return (
    <div class="frame">
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <header class="side">
        <Brand />
        <nav aria-label="Pages">
          {allowed.map(({ id, title, icon }) => (
            <a
              key={id}
              href={href([id], own && own.length > 1 ? { ...view, namespace } : view)}
              aria-current={id === first ? "page" : undefined}
            >
              <svg viewBox="0 0 24 24" aria-hidden="true">
                <path d={icon} />
              </svg>
              {title}
            </a>
          ))}
        </nav>
        <div class="account">
          {server.simulated && <Badge tone="warn">Simulated data</Badge>}
          {caller.name && <span class="soft">Signed in as {caller.name}</span>}
          <button type="button" onClick={toggleTheme}>
            {useStore(theme) === "dark" ? "Light mode" : "Dark mode"}
          </button>
          {token.get() && (
            <button type="button" onClick={signOut}>
              Sign out
            </button>
          )}
        </div>
      </header>
      <main ref={main} class="stack" tabIndex={-1}>
        <Silence />
        <View key={place} names={names} />
        <footer class="soft">
          Headroom {server.version} · Times are in {localZone()} · <a href="openapi.json">API</a> ·{" "}
          <a href="assets/licenses.txt">Licences</a>
        </footer>
      </main>
    </div>
  );
}

function NotFound() {
  return (
    <Page title="No such page">
      <Empty title="This link leads nowhere">
        Go to the <a href="#/">first page</a>.
      </Empty>
    </Page>
  );
}

function NotForTeams() {
  return (
    <Page title="Not for your role">
      <Empty title="This page is about the whole cluster">
        You may see the <a href="#/workloads">workloads</a> and the <a href="#/savings">savings</a> of your own namespaces.
      </Empty>
    </Page>
  );
}
