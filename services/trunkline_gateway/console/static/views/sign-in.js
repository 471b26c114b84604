// The page for someone who is not signed in.

import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { logo } from "../parts/icons.js";
import { code } from "../parts/widgets.js";

export async function showSignIn(problem) {
  const { provider, link } = await session.ways().catch(() => ({}));
  const href = `console/sign-in?${new URLSearchParams({ to: location.hash })}`;
  document.title = "Sign in · Trunkline";
  document.body.replaceChildren(
    h(
      "main.sign-in",
      h(
        "div.card.stack",
        logo(),
        h("h1", "Sign in to Trunkline"),
        problem && h("p.notice.bad", { role: "alert" }, sentence(problem)),
        provider && h("a.button.primary", { href }, "Sign in with your company account"),
        link && [
          h(
            "p.muted",
            `${provider ? "Or, on" : "On"} the fleet's own machine, this prints a link that signs you in once:`,
          ),
          code("trunkline console"),
        ],
        provider === false &&
          !link &&
          h("p.muted", "To sign in here, set identity.oidc.client_id in the fleet file."),
      ),
    ),
  );
}
