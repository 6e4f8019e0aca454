type Place = "sessionStorage" | "localStorage";

// Servers below different prefixes of one proxy share an origin, and must not be sent each other's tokens.
const keyOf = (name: string) => `headroom:${location.pathname}:${name}`;

/** Gives a kept value, or "". */
export function recall(place: Place, name: string): string {
  try {
    return window[place].getItem(keyOf(name)) ?? "";
  } catch {
    return "";
  }
}

/** Keeps a value, or forgets it if it is "". */
export function remember(place: Place, name: string, value: string) {
  try {
    if (value) window[place].setItem(keyOf(name), value);
    else window[place].removeItem(keyOf(name));
  } catch {
    // The browser blocks storage, so the value lasts until the page is reloaded.
  }
}
