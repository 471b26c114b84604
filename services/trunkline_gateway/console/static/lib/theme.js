// Light, dark, or whichever the system has.

const THEMES = ["system", "light", "dark"];
const KEY = "trunkline-theme";

export function theme() {
  return THEMES.find((each) => each === localStorage.getItem(KEY)) ?? "system";
}

export function applyTheme() {
  document.documentElement.dataset.theme = theme();
}

export function nextTheme() {
  localStorage.setItem(KEY, THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]);
  applyTheme();
}
