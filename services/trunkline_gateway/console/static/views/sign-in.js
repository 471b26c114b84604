// The page for someone who is not signed in.

import { session } from "../lib/api.js";
import { rememberDestination } from "../lib/destination.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { logo } from "../parts/icons.js";
import { code } from "../parts/widgets.js";

export async function showSignIn(problem) {
  addEventListener("hashchange", () => location.reload());
  const { providers, link } = await session.ways().catch(() => ({}));
  const button = (provider) =>
    h(
      "a.button.primary",
      { href: `console/sign-in?${new URLSearchParams({ to: location.hash, provider })}` },
      `Sign in with your ${provider || "company"} account`,
    );
  const toDecide = location.hash.startsWith("#/approvals/");
  const toConnect = location.hash.startsWith("#/connections");
  rememberDestination();
  document.title = "Sign in · Trunkline";
  document.body.replaceChildren(
    h(
      "main.sign-in",
      h(
        "div.card.stack",
        logo(),
        h("h1", "Sign in to Trunkline"),
        toDecide && h("p", "Sign in as yourself to see what is asked, and to decide."),
        toConnect && h("p", "Sign in as yourself first. A link to connect works only for its own user."),
        problem && h("p.notice.bad", { role: "alert" }, sentence(problem)),
        providers?.map(button),
        link && [
          h(
            "p.muted",
            `${providers.length ? "Or, on" : "On"} the fleet's own machine, this prints a link that signs you in once:`,
          ),
          code(`trunkline console${toDecide ? " --as NAME --role ROLE" : toConnect ? " --as NAME" : ""}`),
          (toDecide || toConnect) &&
            h(
              "p.muted",
              `Run it with your own name${toDecide ? " and role" : ""}, or ask whoever runs the fleet to. `,
              "Open that link in this browser, and it brings you back here.",
            ),
        ],
        providers?.length === 0 &&
          !link &&
          h("p.muted", "To sign in here, set identity.oidc.client_id in the fleet file."),
      ),
    ),
  );
}
