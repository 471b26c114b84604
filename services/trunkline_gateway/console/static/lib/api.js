// The gateway's API, called with a short-lived bearer token that is kept only in memory.

import { isShown, signedOut } from "./tabs.js";

const PATIENT_SECONDS = 30;

/** An answer other than success. `status` is 0 if there was no answer at all. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

class Client {
  #renew;
  #pass = null;
  #renewAt = 0;

  constructor(renew) {
    this.#renew = renew;
  }

  /** It is given up after `seconds`, so that a page which polls goes on to try again. */
  get(path, query = {}, seconds = PATIENT_SECONDS) {
    return this.#get(path, query, seconds).then(json);
  }

  /** Of a list: its `items`, and the `before` of the `next` page if there is one. */
  async page(path, query) {
    const response = await this.#get(path, query, PATIENT_SECONDS);
    const [, link] = response.headers.get("Link")?.match(/<(.*?)>; rel="next"/) ?? [];
    return { items: await json(response), next: link && new URL(link).searchParams.get("before") };
  }

  /** A whole list, however many pages it fills. */
  async all(path, query = {}) {
    const { items, next } = await this.page(path, query);
    return next ? items.concat(await this.all(path, { ...query, before: next })) : items;
  }

  #get(path, query, seconds) {
    const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
    const signal = AbortSignal.timeout(seconds * 1000);
    return this.fetch(given.size ? `${path}?${given}` : path, { signal });
  }

  post(path, body = {}) {
    return this.fetch(path, { method: "POST", body }).then(json);
  }

  delete(path) {
    return this.fetch(path, { method: "DELETE" }).then(json);
  }

  async fetch(path, options = {}) {
    const attempt = async () => {
      const { token } = await this.pass();
      return request(path, options, { Authorization: `Bearer ${token}`, "A2A-Version": "1.0" });
    };
    return attempt().catch((error) => {
      if (error.status !== 401) throw error;
      this.#renewAt = 0;
      return attempt();
    });
  }

  pass() {
    if (Date.now() >= this.#renewAt) {
      this.#renewAt = Infinity;
      this.#pass = this.#renew();
      this.#pass.then(
        ({ seconds }) => (this.#renewAt = Date.now() + seconds * 750),
        () => (this.#renewAt = 0),
      );
    }
    return this.#pass;
  }
}

/** As the person who is signed in. */
export const api = new Client(async () => {
  try {
    const pass = await withCookie("POST", "token");
    if (!isShown(pass)) throw new Refusal("Someone else has signed in.", 401);
    return pass;
  } catch (error) {
    if (error.status === 401) dispatchEvent(new Event("signed-out"));
    throw error;
  }
});

/** As a demo user, which only the operator of a local fleet is allowed. */
export function apiAs(subject, roles) {
  return new Client(() => withCookie("POST", "demo-token", { subject, roles }));
}

export const session = {
  ways: () => withCookie("GET", "ways"),
  begin: (link) => withCookie("POST", "session", { link }),
  end: () => withCookie("DELETE", "session").then(signedOut),
  async me() {
    const { subject, roles, demo } = await api.pass();
    return {
      subject,
      roles,
      demo,
      has: (...wanted) => wanted.some((role) => roles.includes(role)),
    };
  },
};

/** Signing in to a tool server. It uses the cookie, which ties each step to this browser. */
export const connecting = {
  describe: (link) => withCookie("POST", "connect/link", { link }),
  begin: (link) => withCookie("POST", "connect/begin", { link }),
  finish: (provider, answer) => withCookie("POST", "connect/finish", { provider, answer }),
};

/** A tag for paths: at`api/tasks/${id}` escapes the id. */
export function at(pieces, ...values) {
  return String.raw(pieces, ...values.map(encodeURIComponent));
}

/** For a `catch`: what this person may not see is simply left off the page. */
export function unlessHidden(error) {
  if (![403, 404].includes(error.status)) throw error;
  return null;
}

export function unreachable(error) {
  if (error.name === "AbortError") throw error;
  throw new Refusal("The gateway is not answering.", 0);
}

function withCookie(method, path, body) {
  const options = { method, body, signal: AbortSignal.timeout(PATIENT_SECONDS * 1000) };
  return request(`console/${path}`, options, { "Trunkline-Console": "1" }).then(json);
}

async function request(path, { method, body, signal }, headers) {
  if (body) headers["Content-Type"] = "application/json";
  const options = { method, headers, signal, body: body && JSON.stringify(body) };
  const response = await fetch(`./${path}`, options).catch(unreachable);
  if (response.ok) return response;
  const said = await response.json().catch(() => ({}));
  const message = said.message ?? said.error?.message ?? `HTTP ${response.status}`;
  throw new Refusal(message, response.status);
}

function json(response) {
  return response.json().catch(unreachable);
}
