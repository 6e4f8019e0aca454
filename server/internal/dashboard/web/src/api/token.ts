import { recall, remember } from "../lib/storage";
import { createStore } from "../lib/store";

/** The bearer token, or "". It never goes into a URL or a cookie, so no other site can make the browser send it. */
export const token = createStore(recall("sessionStorage", "token") || recall("localStorage", "token"));

/** Counts the calls that were answered with 401, so that the session can be checked again. */
export const refusals = createStore(0);

/** Keeps a token until the tab closes or, if it is to last, until sign-out. */
export function signIn(value: string, lasting: boolean) {
  forgetToken();
  remember(lasting ? "localStorage" : "sessionStorage", "token", value);
  token.set(value);
}

/** Stops keeping a token that the server refuses. */
export function forgetToken() {
  remember("sessionStorage", "token", "");
  remember("localStorage", "token", "");
}

export function signOut() {
  signIn("", false);
}
