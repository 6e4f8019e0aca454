import { recall, remember } from "../lib/storage";
import { createStore } from "../lib/store";

/** The bearer token, or "". It never goes into a URL or a cookie, so no other site can make the browser send it. */
export const token = createStore(recall("sessionStorage", "token") || recall("localStorage", "token"));

/** Counts the calls that were answered with 401, so that the session can be checked again. */
export const refusals = createStore(0);

/** Counts the sign-outs that have reached this tab, so that what a caller left behind can be dropped. */
export const signOuts = createStore(0);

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

/** Signs out every tab of this browser. They learn of it by a mark in the storage that they share. */
export function signOut() {
  remember("localStorage", "token", "");
  remember("localStorage", "signed-out", String(Date.now()));
  endSession();
}

function endSession() {
  remember("sessionStorage", "token", "");
  remember("sessionStorage", "signed-out", recall("localStorage", "signed-out"));
  signOuts.set(signOuts.get() + 1);
  // Someone may have signed in for the whole browser since.
  token.set(recall("localStorage", "token"));
}

function followSignOut() {
  if (recall("sessionStorage", "signed-out") !== recall("localStorage", "signed-out")) endSession();
}

// A tab that was closed, put to sleep or left for another site gets no event, and so also looks when it comes back.
followSignOut();
addEventListener("storage", followSignOut);
addEventListener("pageshow", followSignOut);
