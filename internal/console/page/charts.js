"use strict";

const chartMillis = {least: 30_000, most: 300_000};

// Each sample has the rates between two statuses.
let samples = [];

function record(before, after) {
  const seconds = (after.uptimeMillis - before.uptimeMillis) / 1000;
  const [received, answered, busy] = ["received", "answered", "busyMicros"].map(total => after[total] - before[total]);
  const writes = Number(BigInt(after.zxid) - BigInt(before.zxid));
  if (seconds <= 0 || Math.min(received, answered, busy, writes) < 0) {
    samples = []; // The member has restarted, or its counters were reset.
    return;
  }
  const at = after.uptimeMillis;
  samples = samples.filter(sample => at - sample.at <= chartMillis.most);
  samples.push({at, requests: received / seconds, writes: writes / seconds, latency: answered ? busy / answered : null});
}

// roundUp returns a round number for the top of an axis.
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * [1, 2, 4, 6, 8, 10].find(step => step * unit >= n);
}

function chart(title, measure, format) {
  const last = samples.at(-1);
  const span = Math.max(chartMillis.least, last ? last.at - samples[0].at : 0);
  const known = samples.filter(sample => sample[measure] !== null);
  const top = roundUp(Math.max(2, ...known.map(sample => sample[measure] * 1.05)));
  const points = known.map(sample => [100 - 100 * (last.at - sample.at) / span, 100 - 100 * sample[measure] / top]);
  const line = points.length ? "M" + points.join("L") : "";
  return h(`section.card.chart.${measure}`,
    h("div.heading", h("h2", title), h("strong", last?.[measure] == null ? "—" : format(last[measure]))),
    h("div.plot",
      h("div.scale", [top, top / 2, 0].map(mark => h("span", format(mark)))),
      h("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title},
        h("path.grid", {d: "M0,0H100M0,50H100M0,100H100"}),
        h("path.area", {d: line && `${line}V100H${points[0][0]}Z`}),
        h("path.line", {d: line})),
      h("div.times", h("span", `${duration(span)} ago`), h("span", "now"))));
}
