// Controls that give consent. One takes no press that was meant for whatever was there before it.

const STILL_MS = 1000;
/** For each control on the page: where it was last seen, and since when. */
const places = new Map();
/** One that is drawn again with its `data-key` is the same control. */
const keyOf = (control) => control.dataset.key ?? control;
let byKeyboard = false;

/**
 * The control ignores the pointer until it has stayed in one place, unpressed, for a second. It
 * always ignores a key that is held down. Someone who moves the focus to it need not wait.
 */
export function deliberate(control) {
  function onclick(event) {
    look(control);
    if (!control.ariaDisabled && event.detail <= 1) return;
    event.stopImmediatePropagation();
    wait(control);
  }
  control.addEventListener("click", onclick, { capture: true });
  control.addEventListener("keydown", (event) => {
    if (event.repeat && event.key !== "Tab") event.preventDefault();
  });
  control.classList.add("deliberate");
  control.ariaDisabled = true;
  return control;
}

function wait(control) {
  places.set(keyOf(control), { place: placeOf(control), since: performance.now() });
  control.ariaDisabled = true;
}

function look(control) {
  if (places.get(keyOf(control))?.place !== placeOf(control)) wait(control);
  const isStill = performance.now() - places.get(keyOf(control)).since >= STILL_MS;
  const isReached = byKeyboard && control === document.activeElement;
  control.ariaDisabled = isStill || isReached ? null : true;
}

/** In the layout, since it is the person who scrolls. */
function placeOf(element) {
  if (!element) return "";
  return `${element.offsetLeft},${element.offsetTop} ${placeOf(element.offsetParent)}`;
}

addEventListener("keydown", () => (byKeyboard = true), { capture: true });
addEventListener("pointerdown", () => (byKeyboard = false), { capture: true });
setInterval(() => {
  const controls = [...document.querySelectorAll(".deliberate")];
  const present = new Set(controls.map(keyOf));
  for (const key of places.keys()) if (!present.has(key)) places.delete(key);
  controls.forEach(look);
}, 100);
