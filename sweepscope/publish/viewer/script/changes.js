// The plot of change against interactivity, with the noise band.

import { unique } from "./collections.js";
import { axis, frame, hoverText, NEUTRAL, plotlyText, SUSPECT_SYMBOL } from "./styles.js";

const PANELS = /** @type {const} */ ([
  { measure: "throughput", yaxis: "y" },
  { measure: "interactivity", yaxis: "y2" },
]);
export const CHANGE_CAPTION =
  "Each mark is one deployment at one load, against the same in the baseline. The shaded band applies to a curve's " +
  "median change; single points scatter several times as much.";

/**
 * Plots the curves that are on the chart, in their colours there. Returns nothing where nothing can be compared.
 * Curves of another workload are left out: their change means nothing.
 * @param {Comparison[]} comparisons @param {Styled[]} lines @param {Subject} subject @returns {Chart | undefined}
 */
export function changeChart(comparisons, lines, subject) {
  const comparable = comparisons.filter((one) => one.comparable);
  const data = lines.flatMap((styled) =>
    comparable.filter(({ curve }) => curve === styled.line.curve).flatMap((one) => changeTraces(one, styled)),
  );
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

/** @param {Comparison} comparison @param {Styled} look */
function changeTraces({ label, pairs, estimate }, { colour, symbol }) {
  const marker = { color: colour, symbol, size: 9 };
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
      marker: { ...marker, symbol: known.map((pair) => (pair.isSuspect ? SUSPECT_SYMBOL : marker.symbol)) },
      hovertext: known.map((pair) =>
        hoverText(label, [[pair.isSuspect ? "Suspect, without a vote" : "Point", pair.label]]),
      ),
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
