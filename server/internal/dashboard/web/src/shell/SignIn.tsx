import { useEffect, useState } from "preact/hooks";
import { api } from "../api/calls";
import { type ApiError, send } from "../api/client";
import { forgetToken, signIn } from "../api/token";
import { sentence } from "../lib/format";
import { Notice } from "../ui/states";

export function SignIn({ expired }: { expired: boolean }) {
  const [problem, setProblem] = useState(expired ? "The token is no longer accepted. Sign in again." : "");
  const [busy, setBusy] = useState(false);
  useEffect(forgetToken, []);

  async function submit(form: HTMLFormElement) {
    const fields = new FormData(form);
    const token = String(fields.get("token")).trim();
    if (!/^[!-~]+$/.test(token)) return setProblem("A token is one word of ASCII characters. Paste it again.");
    setBusy(true);
    // Only a token that the server takes is kept.
    await send(api.caller(), undefined, token).then(
      () => signIn(token, fields.has("lasting")),
      (error: ApiError) => setProblem(sentence(error.message)),
    );
    setBusy(false);
  }

  return (
    <form
      class="card"
      method="post"
      aria-busy={busy}
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      <h1>Sign in</h1>
      {problem && <Notice tone="bad">{problem}</Notice>}
      <label class="field">
        Token
        <input name="token" type="password" autocomplete="off" required />
      </label>
      <label class="check">
        <input name="lasting" type="checkbox" /> Stay signed in on this browser
      </label>
      <button type="submit" class="primary">
        Sign in
      </button>
      <h2>Where to get a token</h2>
      <ul class="soft stack">
        <li>
          With access to the cluster you need none: run <code>kubectl headroom dashboard</code>
        </li>
        <li>
          Or make one: <code>kubectl -n headroom create token headroom-viewer --audience headroom</code>
        </li>
        <li>
          On a standalone server, it is the first field of your line in the <code>--token-file</code>
        </li>
      </ul>
    </form>
  );
}
