// The plot of change against interactivity, with the noise band.

import { unique } from "./collections.js";
import { axis, frame, hoverText, NEUTRAL, paletteColour, plotlyText, SYMBOLS } from "./styles.js";

const PANELS = /** @type {const} */ ([
  { measure: "throughput", yaxis: "y" },
  { measure: "interactivity", yaxis: "y2" },
]);
export const CHANGE_CAPTION =
  "Each mark is one deployment at one load, against the same in the baseline. The shaded band applies to a curve's " +
  "median change; single points scatter several times as much.";

/**
 * Returns nothing where nothing can be compared. Curves of another workload are left out: their change means nothing.
 * @param {Comparison[]} comparisons @param {Subject} subject @returns {Chart | undefined}
 */
export function changeChart(comparisons, subject) {
  const comparable = comparisons.filter((one) => one.comparable);
  const data = comparisons.flatMap((one, index) => (one.comparable ? changeTraces(one, index) : []));
  if (!data.length) return undefined;
  const shares = { tickformat: "+~%", zeroline: true, zerolinecolor: NEUTRAL, rangemode: "tozero" };
  const names = unique(data.map((one) => one.name));
  const shapes = PANELS.flatMap(({ measure, yaxis }) =>
    unique(comparable.map((one) => one.bands[measure])).map((width) => noiseBand(yaxis, width)),
  );
  const layout = {
    xaxis: axis(`Baseline's ${subject.statistic} tok/s/user`, { anchor: "y2" }),
    yaxis: axis("Throughput", { domain: [0.54, 1], ...shares }),
    yaxis2: axis("Interactivity", { domain: [0, 0.46], ...shares }),
    shapes,
  };
  return { height: 420, figure: (size) => ({ data, layout: { ...frame(size, names).layout, ...layout } }) };
}

/** The verdict weighs ratios, so the band reaches less far down than up. @param {string} yref @param {number} width */
function noiseBand(yref, width) {
  const edges = { xref: "paper", x0: 0, x1: 1, yref, y0: 1 / (1 + width) - 1, y1: width };
  return { type: "rect", ...edges, layer: "below", line: { width: 0 }, fillcolor: "rgba(128, 132, 149, 0.22)" };
}

/** @param {Comparison} comparison @param {number} index */
function changeTraces({ label, pairs, estimate }, index) {
  const marker = { color: paletteColour(index), symbol: SYMBOLS[index % SYMBOLS.length], size: 9 };
  const hovertemplate = "%{hovertext}<br>%{y:+.1%} at %{x:,.3~r} tok/s/user<extra></extra>";
  const common = { type: "scatter", marker, hovertemplate, cliponaxis: false };
  const measured = PANELS.map(({ measure, yaxis }) => {
    const known = pairs.filter((pair) => pair.at !== null && pair[measure] !== null);
    return {
      ...common,
      mode: "markers",
      name: plotlyText(label),
      x: known.map((pair) => pair.at),
      y: known.map((pair) => pair[measure]),
      hovertext: known.map((pair) => hoverText(label, [["Point", pair.label]])),
      yaxis,
      showlegend: measure === "throughput",
    };
  });
  const estimated = {
    ...common,
    mode: estimate.length > 1 ? "lines" : "markers",
    name: plotlyText(`${label}, estimate`),
    x: estimate.map(([at]) => at),
    y: estimate.map(([, change]) => change),
    hovertext: hoverText(`${label}, estimate`, []),
    line: { color: marker.color, dash: "dot" },
  };
  return [...measured, estimated].filter((one) => one.x.length);
}
