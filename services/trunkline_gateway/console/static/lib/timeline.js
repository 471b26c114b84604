// A trace and its steps as the rows of a waterfall, on a scale that folds long waits.

const FOLD_IDLE_SECONDS = 2;
const FOLD_ANY_SECONDS = 120;

/** In the order of the tree. Each has a `hop` or a `step`, and its `start` and `end` in seconds. */
export function rowsOf(trace, steps) {
  const since = (nanoseconds) => nanoseconds / 1e9 - trace.started;

  function ofHop(hop, leg) {
    const agent = hop.skill?.split(".")[0];
    const start = hop.startSeconds;
    // The router's own calls are the gateway's, and the trace says with which hop they belong.
    const calls = new Set(hop.modelCalls.map((call) => call.id));
    const own = steps.filter(
      (step) => step.task === hop.id && (step.agent === agent || calls.has(step.id)),
    );
    const ids = new Set(own.map((step) => step.id));
    const ofStep = (step) => ({
      key: `${hop.id} ${leg} ${step.id}`,
      step,
      start: since(step.started_ns),
      end: since(step.ended_ns),
      beneath: own.filter((each) => each.parent === step.id).map(ofStep),
    });
    const outermost = own.filter((step) => !ids.has(step.parent));
    const beneath = [...hop.children.map(ofHop), ...outermost.map(ofStep)];
    return { key: `${hop.id} ${leg}`, hop, start, end: start + hop.seconds, beneath };
  }

  const flat = (rows, depth) =>
    rows
      .sort((a, b) => a.start - b.start)
      .flatMap((row) => [{ ...row, depth }, ...flat(row.beneath, depth + 1)]);
  return flat(trace.hops.map(ofHop), 0);
}

/**
 * `at(seconds)` is from 0 to 1. Three days for a manager would shrink all the work to slivers, so
 * each of the `folds`, a long stretch in which nothing was at work, is drawn short.
 */
export function scaleOf(rows) {
  const instants = [...new Set(rows.flatMap((row) => [row.start, row.end]))].sort((a, b) => a - b);
  const atWork = rows.filter((row) => !row.beneath.length && row.step?.kind !== "person");
  const folds = instants
    .slice(1)
    .map((end, i) => ({ start: instants[i], end, seconds: end - instants[i] }))
    .filter(({ start, end, seconds }) => {
      const idle = () => !atWork.some((row) => row.start <= start && end <= row.end);
      return (
        rows.length > 1 && seconds > FOLD_IDLE_SECONDS && (seconds > FOLD_ANY_SECONDS || idle())
      );
    });
  const [first, last] = [instants[0], instants.at(-1)];
  const unfolded = folds.reduce((left, fold) => left - fold.seconds, last - first);
  const drawn = (unfolded || 1) / 4;
  const length = (seconds) =>
    folds.reduce(
      (sofar, fold) => (fold.end <= seconds ? sofar - fold.seconds + drawn : sofar),
      seconds - first,
    );
  return { folds, at: (seconds) => length(seconds) / (length(last) || 1) };
}
