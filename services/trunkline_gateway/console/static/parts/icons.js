// Each icon is one stroked path on a grid of 20.

import { h, svg } from "../lib/dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  fleet: `${ring(4.5, 10, 2)}${ring(15.5, 5, 2)}${ring(15.5, 15, 2)}M6.5 10c4 0 3-5 7-5M6.5 10c4 0 3 5 7 5`,
  skills: "M3.5 3.5h5v5h-5zM11.5 3.5h5v5h-5zM3.5 11.5h5v5h-5zM14 11.5v5M11.5 14h5",
  playground: "M3 4h14v10H9l-4 3v-3H3zM7 9h6",
  tasks: "M3 5h9M6 10h11M9 15h5",
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  connections: "M7 3v4m6-4v4M5 7h10v3a5 5 0 0 1-10 0zM10 15v3",
  routing: "M10 17v-6L4 4m6 7 6-7M4 8V4h4m8 4V4h-4",
  costs: "M3 17h14M5.5 14V9M10 14V4m4.5 10v-3",
  budgets: "M3.5 15a7.5 7.5 0 1 1 13 0M10 11.5l3-4",
  audit: "M5 3h10v14H5zM8 7h4M8 10h4M8 13h2",
  search: `${ring(9, 9, 5)}M13 13l4 4`,
  lock: "M5 9h10v8H5zM7 9V6a3 3 0 0 1 6 0v3",
  warning: "M10 3l8 14H2zM10 8.5v3.5m0 2.5v.01",
  done: "M4 10.5l4 4 8-9",
  copy: "M7 7h9v10H7zM4 13V3h9",
  system: "M3 4h14v9H3zM7 17h6m-3-4v4",
  light: `${ring(10, 10, 3)}M10 2v2m0 12v2M2 10h2m12 0h2M4.3 4.3l1.4 1.4m8.6 8.6 1.4 1.4m0-11.4-1.4 1.4m-8.6 8.6-1.4 1.4`,
  dark: "M16.5 12A7 7 0 1 1 8 3.5a6.5 6.5 0 0 0 8.5 8.5z",
  keys: "M2 5h16v10H2zM5.5 8.5h.01M10 8.5h.01M14.5 8.5h.01M7 12h6",
  leave: "M8 3H4v14h4M8 10h9m-3-3 3 3-3 3",
};

export function icon(name) {
  return svg(
    "svg.icon",
    { viewBox: "0 0 20 20", "aria-hidden": true },
    svg("path", { d: PATHS[name] }),
  );
}

export function logo() {
  return h("img.logo", { src: "console/static/icon.svg", alt: "" });
}
