// Calls and costs over a period. Every hop is counted, which takes a while on a large fleet.

import { api } from "./api.js";

export const COUNTING_SECONDS = 600;
const REST = 10;

export const activityOver = (hours) => api.get("api/activity", { hours }, COUNTING_SECONDS);

/**
 * For a page that polls. It counts again only after ten times as long as the last count took, and
 * until then gives that one, with the time at which it was `counted`.
 */
export function sparingActivity(hours) {
  let last = null;
  let restUntil = 0;
  return async () => {
    const began = Date.now();
    if (began < restUntil) return last;
    const activity = await activityOver(hours);
    restUntil = began + REST * Math.min(Date.now() - began, 30_000);
    last = { ...activity, counted: began / 1000 };
    return activity;
  };
}
