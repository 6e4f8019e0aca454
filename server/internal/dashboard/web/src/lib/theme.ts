import { recall, remember } from "./storage";
import { createStore } from "./store";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (systemIsDark.matches ? "dark" : "light");
let chosen = recall("localStorage", "theme");

export const theme = createStore("");

function apply() {
  document.documentElement.dataset.theme = chosen || system();
  theme.set(chosen || system());
}

/** Switches to the other theme. Back at the system's, the page follows the system again. */
export function toggleTheme() {
  const next = theme.get() === "dark" ? "light" : "dark";
  chosen = next === system() ? "" : next;
  remember("localStorage", "theme", chosen);
  apply();
}

systemIsDark.addEventListener("change", apply);
apply();
