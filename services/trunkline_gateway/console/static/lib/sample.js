// An input that fits a skill's schema, for a snippet to send.

const DEEPEST = 8;
const FORMATS = {
  date: "2030-01-31",
  "date-time": "2030-01-31T09:00:00Z",
  time: "09:00:00",
  duration: "PT1H",
  email: "name@example.com",
  uri: "https://example.com/",
  uuid: "00000000-0000-4000-8000-000000000000",
};

const isObject = (value) => value?.constructor === Object;
const first = (list) => (Array.isArray(list) ? list[0] : undefined);

/** Its required fields, and those with examples. Null if there are none, so words will do. */
export function sampleInput(root) {
  let left = 500; // a card is anyone's, and its references can multiply without end

  function sample(given, name, depth) {
    if (!isObject(given) || depth > DEEPEST || left-- < 0) return null;
    const stated = first(given.examples) ?? given.const ?? given.default ?? first(given.enum);
    if (stated != null) return stated;
    const options = [given.anyOf, given.oneOf, given.allOf].find(Array.isArray);
    const inner = given.$ref
      ? referredTo(given.$ref, root)
      : !given.properties && options?.find((each) => each?.type !== "null");
    if (inner) return sample(inner, name, depth + 1);
    const type = [given.type ?? "string"].flat().find((each) => each !== "null");
    if (type === "object" || given.properties) return fields(given, depth);
    if (type === "array") return items(given, name, depth);
    if (type === "integer" || type === "number") return number(given, type);
    if (given.format === "decimal") return String(number(given, "number"));
    return type === "boolean" ? false : text(given, name);
  }

  function fields({ properties, required }, depth) {
    const isWanted = ([name, each]) =>
      (Array.isArray(required) && required.includes(name)) || first(each?.examples) != null;
    const wanted = Object.entries(properties ?? {}).filter(isWanted);
    return Object.fromEntries(wanted.map(([name, each]) => [name, sample(each, name, depth + 1)]));
  }

  function items({ prefixItems, items: each = {}, minItems }, name, depth) {
    const length = Math.min(Number(minItems) || 1, 20);
    const all = Array.isArray(prefixItems) ? prefixItems : Array.from({ length }, () => each);
    return all.map((item) => sample(item, name, depth + 1));
  }

  const input = sample(root, "input", 0);
  return isObject(input) && Object.keys(input).length ? input : null;
}

function referredTo(pointer, root) {
  const [, ...path] = String(pointer).split("/");
  return path.reduce((schema, key) => schema?.[key], root);
}

function number({ minimum, exclusiveMinimum, maximum, exclusiveMaximum }, type) {
  const [low, high] = [minimum ?? exclusiveMinimum, maximum ?? exclusiveMaximum];
  if (type === "number" && low != null && high != null) return (low + high) / 2;
  const least = minimum ?? (exclusiveMinimum ?? -Infinity) + 1;
  const most = maximum ?? (exclusiveMaximum ?? Infinity) - 1;
  return Math.min(Math.max(1, least), most);
}

function text({ format, minLength = 0, maxLength }, name) {
  if (Object.hasOwn(FORMATS, format)) return FORMATS[format];
  return name.toUpperCase().padEnd(Math.min(minLength, 100), "X").slice(0, maxLength);
}
