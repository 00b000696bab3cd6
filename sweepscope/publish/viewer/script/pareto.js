// The Pareto chart. A run is in colour and its baseline in grey; elsewhere colour tells hardware or curves apart.

import { CURVE_FILTERS } from "./choices.js";
import { listed, neighbours, rounded, sortedBy, unique } from "./collections.js";
import { Canvas } from "./geometry.js";
import { annotate, POINT_FONT, pointsWithRoom } from "./labels.js";
import { THROUGHPUT, titleOf, worded } from "./metrics.js";
import { joinedPoints, tiesOf } from "./plot.js";
import {
  ageColour,
  axis,
  frame,
  hardwareColour,
  hoverText,
  isNarrow,
  NEUTRAL,
  paletteColour,
  plotlyText,
  SUSPECT_SYMBOL,
  SYMBOLS,
  stamp,
} from "./styles.js";

/** @typedef {import("./geometry.js").Spot} Spot */

const LOOKS = {
  official: { width: 2, gapWidth: 1.3, size: 7, opacity: 1, rank: 3 },
  run: { width: 3.5, gapWidth: 2, size: 10, opacity: 1, rank: 1 },
  baseline: { width: 2, gapWidth: 2, size: 8, opacity: 1, rank: 2 },
  other: { width: 1.5, gapWidth: 1.3, size: 4, opacity: 0.3, rank: 4 },
};
const NEWEST_LOOK = { ...LOOKS.run, rank: LOOKS.official.rank };
const MARKS = {
  degraded: { symbol: "x", key: "✖ some requests failed", caption: "A cross is a point where some requests failed." },
  suspect: {
    symbol: SUSPECT_SYMBOL,
    key: "✳ suspect point",
    caption: "An asterisk is a suspect point: the audit finds it spoiled, and it does not vote.",
  },
};
const MARK_SIZE = 11;
const MOST_COLOURS = 16;
const SHORT_TICKS = { exponentformat: "SI", tickfont: { size: 10 }, ticklabelstandoff: 0 };

/** @param {Context} context @param {Plot} plot @param {string} subtitle @returns {Chart} */
export function paretoChart({ catalogue, choices }, plot, subtitle = "") {
  const lead = subtitle || (plot.isOverview ? "The best measured frontier of each hardware" : "");
  const named = (/** @type {string} */ trace) => plot.drawn.find(({ name }) => plotlyText(name) === trace);
  return {
    height: 500,
    fillsScreen: true,
    figure: (size) => paretoFigure(plot, size, catalogue.columns.point),
    heading: { title: choices.title(), subtitle: lead, credits: [origin(plot.cast), ...plot.credits] },
    opens(trace, point = "") {
      const tags = named(trace)?.line.tags;
      if (plot.isOverview && tags) return choices.after({ hardware: tags.hardware[0], point });
      if (point) return choices.after({ point });
      if (!tags || !hasSeveralCurves(plot)) return undefined;
      return choices.after(Object.fromEntries(CURVE_FILTERS.map((filter) => [filter, tags[filter][0]])));
    },
    companions(trace) {
      const reviewed = plot.drawn.filter(({ role }) => role === "run" || role === "baseline");
      const one = named(trace);
      const isOpposite = (/** @type {Drawn} */ other) =>
        other.line.curve === one?.line.curve && other.role !== one.role;
      return reviewed.filter(isOpposite).map(({ name }) => plotlyText(name));
    },
  };
}

/** @param {Plot} plot */
function hasSeveralCurves({ drawn }) {
  return unique(drawn.map(({ line }) => line.label)).length > 1;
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
export function* paretoCaptions(plot) {
  const { drawn, isOverview, cast } = plot;
  if (isOverview) yield `Each line is the best of one hardware, among ${cast.length} curves. Click it for its curves.`;
  else yield `Click a point for its details${hasSeveralCurves(plot) ? ", or a line to see it alone" : ""}.`;
  const items = drawn.flatMap((one) => one.items);
  if (drawn.some((one) => tiesOf(one, items).length)) {
    yield "A thin line ties each point of the run to the one that it matches.";
  }
  const canvas = new Canvas(items, plot.log, { width: 1, height: 1 });
  if (drawn.some((one) => wideGaps(one, canvas).length)) {
    yield "A dotted stretch is a wide gap, where nothing was measured.";
  }
  yield* marksOf(items).map(({ caption }) => caption);
}

/** @param {Placed[]} items */
function marksOf(items) {
  return unique(items.flatMap(({ point }) => (point.mark ? MARKS[point.mark] : [])));
}

/** Explains the marks and dotted stretches on the figure itself, for a picture of it. @param {Drawn[]} lines @param {Canvas} canvas */
function signs(lines, canvas) {
  const words = marksOf(lines.flatMap((one) => one.items)).map(({ key }) => key);
  if (lines.some((one) => wideGaps(one, canvas).length)) words.push("···· not measured");
  const place = { xref: "paper", yref: "paper", x: 1, y: 1, xanchor: "right", yanchor: "bottom", showarrow: false };
  return words.length ? [{ text: words.join("    "), ...place, font: { color: NEUTRAL, size: 12 } }] : [];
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
  const labels = annotate(prominent, canvas, isNarrow(size), plot.y.key === THROUGHPUT);
  const labelled = plot.labels ? pointsWithRoom(prominent, canvas) : undefined;
  const selected = items.find(({ point }) => point.id === plot.selected);
  return {
    data: lines.map((one) => trace(plot, one, canvas, columns, labelled)),
    layout: {
      ...layout,
      xaxis: axis(titleOf(plot.x), canvas.x.attributes),
      yaxis: axis(titleOf(plot.y), { ...canvas.y.attributes, ...(isNarrow(size) && SHORT_TICKS) }),
      annotations: [
        ...stamp(lines.map(({ line }) => line)),
        ...labels,
        ...(isNarrow(size) ? [] : signs(lines, canvas)),
      ],
      shapes: [...lines.flatMap((one) => strokes(one, items, canvas)), ...(selected ? [ring(selected)] : [])],
      // The zoom lasts while the same things are shown.
      uirevision: String([plot.x.key, plot.y.key, plot.log, canvas.x.range, canvas.y.range]),
    },
  };
}

/** Colours by hardware where that tells the lines apart, or nothing can. @param {Drawn[]} drawn @returns {Styled[]} */
export function styled(drawn) {
  const coloured = drawn.filter(({ role }) => role === "official" || role === "run");
  const kinds = unique(coloured.map(({ line }) => line.hardware)).length;
  const isByHardware = kinds > 1 && (kinds === coloured.length || coloured.length > MOST_COLOURS);
  return drawn.map((one) => {
    const [run, ...more] = coloured.filter(({ line }) => line.curve === one.line.curve);
    const place = Math.max(0, coloured.indexOf(one.role === "baseline" ? run : one));
    const symbol = SYMBOLS[place % SYMBOLS.length];
    if (one.role === "baseline") {
      // Its markers say which of the run's lines it belongs to.
      const markerColour = run && !more.length && coloured.length > 1 ? paletteColour(place) : NEUTRAL;
      return { ...one, colour: NEUTRAL, markerColour, symbol: `${symbol}-open` };
    }
    const hasHardwareColour = one.role === "other" || (isByHardware && one.role === "official");
    const usual = hasHardwareColour ? hardwareColour(one.line.hardware) : paletteColour(place);
    const colour = one.age === undefined ? usual : ageColour(one.age);
    return { ...one, colour, markerColour: colour, symbol: one.age === 0 ? SYMBOLS[0] : symbol };
  });
}

/**
 * Orders a line's points as they are drawn. A null breaks the line: at a wide gap, and around each point that is off it.
 * @param {Drawn} drawn @param {Canvas} canvas
 */
function drawingOrder(drawn, canvas) {
  const frontier = joinedPoints(drawn);
  const joined = neighbours(frontier).flatMap(([from, to]) => (canvas.isWideGap(from, to) ? [null, to] : [to]));
  // The legend shows the first marker, which must be the line's own.
  const start = frontier[0].point.mark ? [null, frontier[0]] : [frontier[0]];
  return [...start, ...joined, ...drawn.items.flatMap((item) => (frontier.includes(item) ? [] : [null, item]))];
}

/** @param {Plot} plot @param {Styled} one @param {Canvas} canvas @param {string[]} columns @param {Set<Placed>} [labelled] */
function trace(plot, one, canvas, columns, labelled) {
  const { width, size, opacity, rank } = one.age === 0 ? NEWEST_LOOK : LOOKS[one.role];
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
      // A mark cannot be hollow, so in a baseline it is grey.
      color: order.some((item) => item?.point.mark)
        ? order.map((item) => (item?.point.mark ? one.colour : one.markerColour))
        : one.markerColour,
      size: order.map((item) => (item?.point.mark ? Math.max(size, MARK_SIZE) : item?.onFrontier ? size : 0.75 * size)),
      symbol: order.map((item) => (item?.point.mark ? MARKS[item.point.mark].symbol : one.symbol)),
      opacity: 1,
      line: { width: order.map((item) => (item?.point.mark === "suspect" ? 2 : one.role === "baseline" ? 1.5 : 0)) },
    },
    opacity,
    legendrank: rank + (one.age ?? 0),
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

/** @param {Drawn} drawn @param {Canvas} canvas */
function wideGaps(drawn, canvas) {
  return neighbours(joinedPoints(drawn)).filter(([from, to]) => canvas.isWideGap(from, to));
}

/** Draws what is no measurement: a line's wide gaps, and its ties to its baseline. @param {Styled} one @param {Placed[]} all @param {Canvas} canvas */
function strokes(one, all, canvas) {
  const kinds = [
    {
      segments: wideGaps(one, canvas),
      line: { dash: "2px,4px", width: LOOKS[one.role].gapWidth },
      opacity: LOOKS[one.role].opacity,
    },
    { segments: tiesOf(one, all).map(({ from, to }) => [from, to]), line: { width: 1 }, opacity: 0.6 },
  ];
  return kinds
    .filter(({ segments }) => segments.length)
    .map(({ segments, line, opacity }) => ({
      type: "path",
      name: plotlyText(one.name),
      path: segments.map(([from, to]) => `M${from.x},${from.y}L${to.x},${to.y}`).join(""),
      line: { ...line, color: one.colour },
      // Plotly leaves shapes of its "between" layer behind when it redraws.
      layer: "below",
      opacity,
    }));
}

/** @param {Spot} spot */
function ring({ x, y }) {
  const size = { xsizemode: "pixel", ysizemode: "pixel", x0: -11, x1: 11, y0: -11, y1: 11 };
  return { type: "circle", xanchor: x, yanchor: y, ...size, line: { color: NEUTRAL, width: 2 } };
}
