// The points on a chart. Its figure, its table and its CSV are three spellings of this one selection.

import { counted, firstFilled, grouped, listed, sortedBy, unique } from "./collections.js";
import { chooseAxes, dataCredits, priceRemarks, titleOf, valuesOf, worded } from "./metrics.js";

// With more lines than this, nobody can follow one.
export const MOST_LINES = 12;
export const AXIS_CONTROLS = [
  "i_metric",
  "i_xmode",
  "i_mstat",
  "i_pctl",
  "all_curves",
  "by_variant",
  "i_optimal",
  "i_log",
  "i_label",
];

/** Returns nothing where no line has a point. @param {Context} context @param {Cast[]} cast @param {Subject} subject @returns {Plot | undefined} */
export function choosePlot(context, cast, subject) {
  const { choices, catalogue } = context;
  const lines = cast.map(({ line }) => line);
  if (!lines.some((line) => line.points.length)) return undefined;
  const { x, y } = chooseAxes(context, lines, subject);
  const hasRun = cast.some(({ role }) => role === "run");
  const isCrowded = cast.length > MOST_LINES && cast.every(({ role }) => role === "official");
  const canSummarise = isCrowded && unique(lines.map((line) => line.hardware)).length > 1;
  const isOverview = canSummarise && !choices.query.text("i_active") && !choices.flag("all_curves");
  const frontierOnly = choices.flag("i_optimal", !hasRun);
  // Faint curves have their dominated points only where the link asks for them.
  const isThinned = (/** @type {Cast} */ { role }) =>
    frontierOnly || (role === "other" && !choices.query.text("i_optimal"));

  const placed = cast.map((one) => ({ ...one, items: place(catalogue, one, x, y) }));
  const whole = (isOverview ? bestOfEachHardware(placed) : placed).map((one) => withFrontier(one, x, y));
  const drawn = whole
    .map((one) => (isThinned(one) ? { ...one, items: one.items.filter(isOnFrontier) } : one))
    .filter((one) => one.items.length);
  const prices = priceRemarks(catalogue, lines, y);
  return {
    cast,
    drawn,
    x,
    y,
    isOverview,
    log: choices.flag("i_log"),
    labels: choices.flag("i_label"),
    selected: choices.query.text("point"),
    captions: [...omissions(placed, drawn), ...prices.captions],
    credits: [...dataCredits(lines), ...prices.credits],
  };
}

/** @param {Placed} item */
function isOnFrontier(item) {
  return item.onFrontier;
}

/** @param {Placed} item */
function isSound({ point }) {
  return point.mark !== "suspect";
}

/** Lists the points that the line runs through: its frontier, without suspect points unless all are. @param {Drawn} drawn */
export function joinedPoints({ items }) {
  const frontier = items.filter(isOnFrontier);
  return firstFilled(frontier.filter(isSound), frontier);
}

/** @template {Cast} T @param {T[]} lines */
export function runFirst(lines) {
  return sortedBy(lines, ({ role }) => ["run", "baseline", "official", "other"].indexOf(role));
}

/** Lists a run's matched points that are both on the chart. @param {Drawn} drawn @param {Placed[]} all */
export function tiesOf({ pairs = [] }, all) {
  const byId = new Map(pairs.length ? all.map((item) => [item.point.id, item]) : []);
  return pairs.flatMap((pair) => {
    const [from, to] = [byId.get(pair.before), byId.get(pair.after)];
    return from && to ? [{ pair, from, to }] : [];
  });
}

/** Places the points that have both metrics. @param {Catalogue} catalogue @param {Cast} cast @param {Metric} x @param {Metric} y @returns {Placed[]} */
export function place(catalogue, cast, x, y) {
  const [across, up] = [x, y].map((metric) => valuesOf(catalogue, cast.line, metric));
  return cast.line.points.flatMap((point, index) => {
    const [atX, atY] = [across[index], up[index]];
    return atX === null || atY === null ? [] : { cast, point, x: atX, y: atY, onFrontier: false };
  });
}

/** @param {Drawn[]} lines @returns {Drawn[]} */
function bestOfEachHardware(lines) {
  const groups = grouped(lines, ({ line }) => line.hardware);
  return sortedBy(groups, ([hardware]) => hardware).map(([hardware, group]) => ({
    ...group[0],
    name: hardware,
    note: hardware,
    items: group.flatMap((one) => one.items),
  }));
}

/**
 * Orders the points by x, and marks the frontier. A suspect point may be on it, but pushes no sound one off it.
 * @param {Drawn} drawn @param {Metric} x @param {Metric} y
 */
function withFrontier(drawn, x, y) {
  const winners = new Set([drawn.items, drawn.items.filter(isSound)].flatMap((rivals) => undominated(rivals, x, y)));
  const items = drawn.items.map((item) => ({ ...item, onFrontier: winners.has(item) }));
  return { ...drawn, items: items.sort((a, b) => a.x - b.x || a.y - b.y) };
}

/** Keeps those that no other equals or beats on both axes while beating on one. @param {Placed[]} items @param {Metric} x @param {Metric} y */
function undominated(items, x, y) {
  const [xSign, ySign] = [x, y].map((metric) => (metric.higherIsBetter ? 1 : -1));
  const bestFirst = [...items].sort((a, b) => xSign * (b.x - a.x) || ySign * (b.y - a.y));
  let [best] = bestFirst;
  return bestFirst.filter((item) => {
    if (ySign * item.y > ySign * best.y) best = item;
    return item.x === best.x && item.y === best.y;
  });
}

/** Accounts for every point that is not drawn. @param {Drawn[]} placed @param {Drawn[]} drawn */
function* omissions(placed, drawn) {
  const lacking = placed.flatMap(({ line }) => line.points).length - placed.flatMap(({ items }) => items).length;
  const gone = placed.filter(({ line, items }) => line.points.length && !items.length).map(({ name }) => name);
  const failed = placed.flatMap(({ line }) => line.failedGpus).length;
  const dominated = placed.flatMap(({ items }) => items).length - drawn.flatMap(({ items }) => items).length;
  if (lacking) yield `Left out for lack of a value on one of the axes: ${counted(lacking, "point")}.`;
  if (gone.length) yield `That removes ${counted(gone.length, "curve")}: ${listed(gone)}.`;
  if (failed) yield `Never drawn: ${counted(failed, "failed point")}, which the Runs page lists.`;
  if (dominated) yield `Not shown: ${counted(dominated, "dominated point")}.`;
}

/** Lists exactly the points that are drawn, the run's first. @param {Context} context @param {Plot} plot @param {string} fileName @returns {Table} */
export function pointsTable({ catalogue: { columns }, choices }, plot, fileName) {
  const lines = plot.cast.map(({ line }) => line);
  const items = runFirst(plot.drawn).flatMap((one) => one.items);
  const setup = columns.point.map((name) => worded(name, lines));
  const [x, y] = [plot.x, plot.y].map(titleOf);
  return {
    title: "Points on the chart",
    fileName,
    headings: ["Series", x, y, ...setup, "Frontier", ...columns.line],
    rows: items.map(({ cast, point, ...at }) => [
      cast.name,
      at.x,
      at.y,
      ...point.cells,
      at.onFrontier,
      ...cast.line.cells,
    ]),
    links: items.map(({ point }) => choices.after({ point: point.id })),
  };
}
