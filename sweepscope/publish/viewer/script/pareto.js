// The Pareto chart. A run is in colour and its baseline in grey; elsewhere colour tells hardware or curves apart.

import { listed, neighbours, rounded, sortedBy, unique } from "./collections.js";
import { Canvas } from "./geometry.js";
import { titleOf, worded } from "./metrics.js";
import { isOnFrontier, MOST_LINES } from "./plot.js";
import {
  axis,
  frame,
  hardwareColour,
  hoverText,
  isNarrow,
  NEUTRAL,
  paletteColour,
  plotlyText,
  SYMBOLS,
  stamp,
} from "./styles.js";

/** @typedef {Drawn & { colour: string, symbol: string }} Styled @typedef {import("./geometry.js").Spot} Spot */

const LOOKS = {
  official: { width: 2, size: 7, opacity: 1, rank: 3 },
  run: { width: 3.5, size: 10, opacity: 1, rank: 1 },
  baseline: { width: 2, size: 8, opacity: 1, rank: 2 },
  other: { width: 1.5, size: 4, opacity: 0.3, rank: 4 },
};
const MARK_SYMBOLS = { degraded: "x", suspect: "square-x-open" };
const MARK_CAPTIONS = {
  degraded: "A cross is a point where some requests failed.",
  suspect: "A crossed square is a suspect point: the audit doubts it, and it does not vote.",
};
const MOST_COLOURS = 16;
const POINT_FONT = 10;
const TICKS_INSIDE = { ticklabelposition: "inside top", ticklabelstandoff: 0, tickfont: { size: 10 } };

/** @param {Context} context @param {Plot} plot @param {string} subtitle @returns {Chart} */
export function paretoChart({ catalogue, choices }, plot, subtitle = "") {
  const lead = subtitle || (plot.isOverview ? "The best measured frontier of each hardware" : "");
  return {
    height: 500,
    figure: (size) => paretoFigure(plot, size, catalogue.columns.point),
    heading: { title: choices.title(), subtitle: lead, credits: [origin(plot.cast), ...plot.credits] },
    opens(trace, point = "") {
      const drawn = plot.drawn.find(({ name }) => plotlyText(name) === trace);
      if (plot.isOverview && drawn) return choices.after({ hardware: drawn.line.tags.hardware[0], point });
      return point ? choices.after({ point }) : undefined;
    },
  };
}

/** Says which runs the lines are from, and of what dates. @param {Cast[]} cast */
function origin(cast) {
  const undatedFirst = sortedBy(cast, ({ line }) => line.date ?? "");
  const runs = unique(undatedFirst.map(({ line }) => (line.date ? line.run : `${line.run} (undated)`)));
  const dates = cast.flatMap(({ line }) => line.date ?? []).sort();
  const period = dates.length ? `, ${unique([dates[0], dates.at(-1)]).join(" to ")}` : "";
  return `Source: ${listed(runs, 4)}${period}. Drawn by Sweepscope.`;
}

/** Says how to read the chart. @param {Plot} plot */
export function* paretoCaptions({ drawn, isOverview, cast }) {
  if (isOverview) yield `Each line is the best of one hardware, among ${cast.length} curves. Click it for its curves.`;
  else yield "Click a point for its details.";
  if (drawn.some(({ pairs }) => pairs?.length))
    yield "A thin line ties each point of the run to the one that it matches.";
  yield "A dotted stretch is a wide gap, where nothing was measured.";
  const marks = unique(drawn.flatMap(({ items }) => items.map(({ point }) => point.mark)));
  for (const mark of marks) if (mark) yield MARK_CAPTIONS[mark];
}

/** @param {Plot} plot @param {Size} size @param {string[]} columns @returns {Figure} */
function paretoFigure(plot, size, columns) {
  const lines = styled(plot.drawn);
  const prominent = lines.filter(({ role }) => role !== "other");
  const { layout, plot: room } = frame(
    size,
    prominent.map(({ name }) => name),
  );
  const items = lines.flatMap((one) => one.items);
  const canvas = new Canvas(items, plot.log, room);
  // The lines' labels take their room first, and the points' have what is left.
  const labels = lineLabels(prominent, canvas, isNarrow(size) ? 11 : 13);
  const labelled = plot.labels ? pointsWithRoom(prominent, canvas) : undefined;
  const selected = items.find(({ point }) => point.id === plot.selected);
  return {
    data: lines.map((one) => trace(plot, one, canvas, columns, labelled)),
    layout: {
      ...layout,
      xaxis: axis(titleOf(plot.x), canvas.x.attributes),
      yaxis: axis(titleOf(plot.y), { ...canvas.y.attributes, ...(isNarrow(size) && TICKS_INSIDE) }),
      annotations: [...stamp(lines.map(({ line }) => line)), ...labels],
      shapes: [...lines.flatMap((one) => strokes(one, items, canvas)), ...(selected ? [ring(selected)] : [])],
      // The zoom lasts while the same things are shown.
      uirevision: String([plot.x.key, plot.y.key, plot.log, canvas.x.range, canvas.y.range]),
    },
  };
}

/** Colours by hardware where that tells the lines apart, or nothing can. @param {Drawn[]} drawn @returns {Styled[]} */
function styled(drawn) {
  const coloured = drawn.filter(({ role }) => role === "official" || role === "run");
  const kinds = unique(coloured.map(({ line }) => line.hardware)).length;
  const isByHardware = kinds > 1 && (kinds === coloured.length || coloured.length > MOST_COLOURS);
  const curves = unique(drawn.filter(({ role }) => role !== "other").map(({ line }) => line.curve));
  return drawn.map((one) => {
    const symbol = SYMBOLS[Math.max(0, curves.indexOf(one.line.curve)) % SYMBOLS.length];
    if (one.role === "baseline") return { ...one, colour: NEUTRAL, symbol: `${symbol}-open` };
    const hasHardwareColour = one.role === "other" || (isByHardware && one.role === "official");
    const colour = hasHardwareColour ? hardwareColour(one.line.hardware) : paletteColour(coloured.indexOf(one));
    return { ...one, colour, symbol };
  });
}

/**
 * Orders a line's points as they are drawn. A null breaks the line: at a wide gap, and around each dominated point.
 * @param {Drawn} drawn @param {Canvas} canvas
 */
function drawingOrder({ items }, canvas) {
  const frontier = items.filter(isOnFrontier);
  const joined = neighbours(frontier).flatMap(([from, to]) => (canvas.isWideGap(from, to) ? [null, to] : [to]));
  return [frontier[0], ...joined, ...items.flatMap((item) => (item.onFrontier ? [] : [null, item]))];
}

/** @param {Plot} plot @param {Styled} one @param {Canvas} canvas @param {string[]} columns @param {Set<Placed>} [labelled] */
function trace(plot, one, canvas, columns, labelled) {
  const { width, size, opacity, rank } = LOOKS[one.role];
  const order = drawingOrder(one, canvas);
  const headings = columns.map((name) => worded(name, [one.line]));
  const texts = labelled && {
    text: order.map((item) => (item && labelled.has(item) ? plotlyText(item.point.short) : "")),
    textposition: "top right",
    textfont: { size: POINT_FONT },
  };
  return {
    type: "scatter",
    mode: labelled ? "lines+markers+text" : "lines+markers",
    name: plotlyText(one.name),
    x: order.map((item) => item?.x ?? null),
    y: order.map((item) => item?.y ?? null),
    customdata: order.map((item) => item?.point.id ?? null),
    hovertext: order.map((item) => (item ? pointHover(plot, item, headings) : "")),
    hoverinfo: "text",
    line: { color: one.colour, width },
    marker: {
      color: one.colour,
      size: order.map((item) => (item?.onFrontier || item?.point.mark ? size : 0.75 * size)),
      symbol: order.map((item) => (item?.point.mark ? MARK_SYMBOLS[item.point.mark] : one.symbol)),
      opacity: 1,
      line: { width: one.role === "baseline" ? 1.5 : 0 },
    },
    opacity,
    legendrank: rank,
    showlegend: one.role !== "other",
    cliponaxis: false,
    ...texts,
  };
}

/** @param {Plot} plot @param {Placed} item @param {string[]} headings */
function pointHover(plot, { cast, point, x, y }, headings) {
  /** @type {[string, Cell][]} */
  const facts = headings.map((name, index) => [name, point.cells[index]]);
  const short = facts.filter(([name, value]) => name !== "Link" && value !== "ok");
  return hoverText(cast.name, [[titleOf(plot.x), rounded(x)], [titleOf(plot.y), rounded(y)], ...short]);
}

/** Draws what is no measurement: a line's wide gaps, and its ties to its baseline. @param {Styled} one @param {Placed[]} all @param {Canvas} canvas */
function strokes(one, all, canvas) {
  const byId = new Map(one.pairs?.length ? all.map((item) => [item.point.id, item]) : []);
  const ties = (one.pairs ?? []).flatMap(({ before, after }) => {
    const [from, to] = [byId.get(before), byId.get(after)];
    return from && to ? [[from, to]] : [];
  });
  const gaps = neighbours(one.items.filter(isOnFrontier)).filter(([from, to]) => canvas.isWideGap(from, to));
  const kinds = [
    { segments: gaps, line: { dash: "2px,4px", width: 1.3 }, opacity: LOOKS[one.role].opacity },
    { segments: ties, line: { width: 1 }, opacity: 0.6 },
  ];
  return kinds
    .filter(({ segments }) => segments.length)
    .map(({ segments, line, opacity }) => ({
      type: "path",
      name: plotlyText(one.name),
      path: segments.map(([from, to]) => `M${from.x},${from.y}L${to.x},${to.y}`).join(""),
      line: { ...line, color: one.colour },
      layer: "between",
      opacity,
    }));
}

/** @param {Spot} spot */
function ring({ x, y }) {
  const size = { xsizemode: "pixel", ysizemode: "pixel", x0: -11, x1: 11, y0: -11, y1: 11 };
  return { type: "circle", xanchor: x, yanchor: y, ...size, line: { color: NEUTRAL, width: 2 } };
}

/** Writes beside each line what it is, the run's first. @param {Styled[]} lines @param {Canvas} canvas @param {number} fontSize */
function lineLabels(lines, canvas, fontSize) {
  const runs = lines.filter(({ role }) => role === "run");
  const labelled = lines.length > (runs.length ? MOST_LINES / 2 : MOST_LINES) ? runs : lines;
  if (labelled.length > MOST_LINES) return [];
  const inks = new Map(
    lines.map((one) => {
      const dots = one.items.flatMap((item) => canvas.ink([item]));
      return [one, [...canvas.ink(one.items.filter(isOnFrontier)), ...dots]];
    }),
  );
  return sortedBy(labelled, ({ role }) => LOOKS[role].rank).flatMap((one) => {
    const rows = [reviewLabel(one, runs), one.note].filter(Boolean);
    const others = lines.flatMap((other) => (other === one ? [] : (inks.get(other) ?? [])));
    const spots = one.items.filter(isOnFrontier);
    const place = canvas.placeLabel(rows.join("\n"), fontSize, spots, inks.get(one) ?? [], others);
    const font = { color: one.colour, size: fontSize, weight: one.role === "baseline" ? 400 : 600 };
    const text = rows.map(plotlyText).join("<br>");
    const look = { font, align: "left", arrowcolor: NEUTRAL, borderpad: 0, captureevents: true };
    return place ? { name: plotlyText(one.name), text, ...place, ...look } : [];
  });
}

/** Names a run's line or a baseline, with no more than tells it from the others. @param {Drawn} one @param {Drawn[]} runs */
function reviewLabel({ line, role }, runs) {
  if (role === "official") return "";
  const run = runs.every((other) => other.line.run === line.run) ? "This run" : line.run;
  const part = role === "run" ? run : "Baseline";
  return runs.every((other) => other.line.curve === line.curve) ? part : `${part}, ${line.label}`;
}

/** Chooses the points whose labels cover no other. @param {Drawn[]} lines @param {Canvas} canvas */
function pointsWithRoom(lines, canvas) {
  const items = sortedBy(lines, ({ role }) => LOOKS[role].rank).flatMap((one) => one.items);
  return new Set(items.filter((item) => canvas.claim(item.point.short, POINT_FONT, item)));
}
