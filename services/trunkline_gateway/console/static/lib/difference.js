// The difference between two JSON values, as lines. Nothing is left out, and all of it is ASCII,
// so that no character can hide or pass for another.

const INDENT = "  ";

/** As `JSON.parse`, but a number keeps its digits, which a double would round. */
export function parseExactly(text) {
  const exact = (_, value, read) =>
    typeof value === "number" && read ? JSON.rawJSON(read.source) : value;
  return JSON.parse(text, exact);
}

/** Each line is a sign ("-", "+" or " ") and its text. A side that is undefined is absent. */
export function difference(was, now, label = "", indent = "") {
  const lines = (sign, value) =>
    value === undefined
      ? []
      : (label + written(value)).split("\n").map((line) => [sign, indent + line]);
  if (isObject(was) && isObject(now)) {
    const [before, after] = [was, now].map((side) => new Map(Object.entries(side)));
    const within = [...new Set([...before.keys(), ...after.keys()])].flatMap((key) =>
      difference(before.get(key), after.get(key), `${written(key)}: `, indent + INDENT),
    );
    return [[" ", `${indent}${label}{`], ...within, [" ", `${indent}}`]];
  }
  const isSame = JSON.stringify(was) === JSON.stringify(now);
  return isSame ? lines(" ", now) : [...lines("-", was), ...lines("+", now)];
}

export function written(value) {
  const spelt = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, INDENT).replace(/[^\n -~]/g, spelt);
}

function isObject(value) {
  return value != null && Object.getPrototypeOf(value) === Object.prototype;
}
