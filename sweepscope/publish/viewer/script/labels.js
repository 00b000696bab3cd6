// What is written on the Pareto chart: beside its lines, its points, and the ties of points that moved far.

import { joinedPoints, MOST_LINES, runFirst, tiesOf } from "./plot.js";
import { NEUTRAL, plotlyText } from "./styles.js";

/** @typedef {import("./geometry.js").Canvas} Canvas @typedef {import("./geometry.js").Spot} Spot */

export const POINT_FONT = 10;
const MOVE_FONT = 11;
const FAR = 80; // pixels that a point must have moved to get an arrow
const MOST_ARROWS = 8;

/**
 * Makes the annotations of the lines and, with the room that is left, of the ties.
 * @param {Styled[]} lines @param {Canvas} canvas @param {boolean} isNarrow @param {boolean} showsThroughput
 */
export function annotate(lines, canvas, isNarrow, showsThroughput) {
  const items = lines.flatMap((one) => one.items);
  const inks = new Map(
    lines.map((one) => {
      const dots = one.items.flatMap((item) => canvas.ink([item]));
      const ties = tiesOf(one, items).flatMap(({ from, to }) => canvas.ink([from, to]));
      return [one, [...canvas.ink(joinedPoints(one)), ...dots, ...ties]];
    }),
  );
  const runs = lines.filter(({ role }) => role === "run");
  /** @param {Styled} one @param {string[]} rows @param {ReturnType<Canvas["placeLabel"]>} place @param {object} font */
  const label = (one, rows, place, font) => {
    // In a run's colour, a leader would pass for a tie.
    const arrowcolor = runs.length ? NEUTRAL : one.colour;
    const look = { font: { ...font, color: one.colour }, align: "left", arrowcolor, borderpad: 0, captureevents: true };
    return place ? [{ name: plotlyText(one.name), text: rows.map(plotlyText).join("<br>"), ...place, ...look }] : [];
  };
  const names = runFirst(linesToLabel(lines, runs, isNarrow)).flatMap((one) => {
    const font = { size: isNarrow ? 11 : 13, weight: one.role === "baseline" ? 400 : 600 };
    const rows = [reviewLabel(one, runs), one.note].filter(Boolean);
    const others = lines.flatMap((other) => (other === one ? [] : (inks.get(other) ?? [])));
    const spots = joinedPoints(one);
    return label(one, rows, canvas.placeLabel(rows.join("\n"), font.size, spots, inks.get(one) ?? [], others), font);
  });
  const moves = farMoves(runs, items, canvas).flatMap(({ run, pair, from, to }) => {
    const text = showsThroughput ? `${pair.change} at ${pair.load}` : pair.load;
    const place = isNarrow ? undefined : canvas.placeLabel(text, MOVE_FONT, [from], [...inks.values()].flat(), []);
    return [arrow(run, from, to, canvas), ...label(run, [text], place, { size: MOVE_FONT })];
  });
  return [...names, ...moves];
}

/** Leaves the baselines, or every line, to the legend where there are too many. @param {Styled[]} lines @param {Styled[]} runs @param {boolean} isNarrow */
function linesToLabel(lines, runs, isNarrow) {
  const mostBesideRuns = isNarrow ? 2 : 4;
  const labelled = runs.length && lines.length > mostBesideRuns ? runs : lines;
  return labelled.length > MOST_LINES ? [] : labelled;
}

/** Names a run's line or a baseline, with no more than tells it from the others. @param {Drawn} one @param {Drawn[]} runs */
function reviewLabel({ line, role, isVariant }, runs) {
  if (role === "official" || isVariant) return "";
  const run = runs.every((other) => other.line.run === line.run) ? "This run" : line.run;
  const part = role === "run" ? run : "Baseline";
  return runs.every((other) => other.line.curve === line.curve) ? part : `${part}, ${line.label}`;
}

/** Lists the ties that are long, if they are few and of one line. @param {Styled[]} runs @param {Placed[]} items @param {Canvas} canvas */
function farMoves([run, ...others], items, canvas) {
  if (!run || others.length) return [];
  const far = tiesOf(run, items).filter(({ pair, from, to }) => !pair.isSuspect && canvas.distance(from, to) > FAR);
  return far.length > MOST_ARROWS ? [] : far.map((tie) => ({ ...tie, run }));
}

/** @param {Styled} run @param {Spot} from @param {Spot} to @param {Canvas} canvas */
function arrow({ name, colour }, from, to, { x, y }) {
  const ends = { ax: x.toRange(from.x), ay: y.toRange(from.y), x: x.toRange(to.x), y: y.toRange(to.y) };
  const look = { arrowhead: 2, arrowsize: 1.6, arrowwidth: 1, arrowcolor: colour, standoff: 8, startstandoff: 5 };
  return { name: plotlyText(name), text: "", axref: "x", ayref: "y", ...ends, ...look, opacity: 0.7 };
}

/** Chooses the points whose labels cover no other. @param {Drawn[]} lines @param {Canvas} canvas */
export function pointsWithRoom(lines, canvas) {
  const items = runFirst(lines).flatMap((one) => one.items);
  return new Set(items.filter((item) => canvas.claim(item.point.short, POINT_FONT, item)));
}
