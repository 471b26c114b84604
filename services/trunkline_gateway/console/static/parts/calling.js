// How to call a skill from a program: a token, and a snippet for each client.

import { fill, h } from "../lib/dom.js";
import { curlAnswer, partFor, shell, snippets } from "../lib/snippets.js";
import { card, code, switcher } from "./widgets.js";

export function calling(skill, me) {
  const gateway = new URL(".", location.href).href.slice(0, -1);
  const written = snippets(skill, gateway);
  const [names, shown] = [Object.keys(written), h("div.stack")];
  const show = (name) => fill(shown, code(written[name]), answering(name, skill, gateway));
  show(names[0]);
  const choices = names.map((name) => [name, name]);
  return card(
    ["Call it", switcher("Client", choices, names[0], show)],
    partFor(skill).data && h("p.muted", "The values are samples. Put your own in their place."),
    shown,
    h("h3.label", "Get a token"),
    token(me),
  );
}

function answering(client, { effect }, gateway) {
  const asks =
    effect === "write" ? "It may ask you to confirm the change." : "It may ask for more.";
  if (client !== "curl") return h("p.muted", asks, " Type your answer in the terminal.");
  const [state, variable] = [h("code", "TASK_STATE_INPUT_REQUIRED"), h("code", "TASK_ID")];
  return [
    h("p.muted", asks, " Its state is then ", state, ". Set ", variable, " to its id, and answer:"),
    code(curlAnswer(gateway)),
  ];
}

/** The operator of a local fleet seldom has a role that may call, so they are shown a demo user. */
function token({ subject, roles, demo }) {
  const [name, held] = demo ? ["alice", [demo.role]] : [subject, roles];
  const options = held.map((role) => ` --role ${shell(role)}`).join("");
  return [
    h("p.muted", "On a local fleet, run this in the folder where it was started:"),
    code(`export TRUNKLINE_TOKEN=$(trunkline token ${shell(name)}${options})`),
    h(
      "p.muted",
      "Elsewhere, set it to an access token from your identity provider. A program can get one from ",
      h("code", "/oauth/token"),
      ", with the name and secret that it has under ",
      h("code", "clients"),
      " in the fleet file.",
    ),
  ];
}
