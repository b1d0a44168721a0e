"use strict";

const role = mode => badge({"": "bad", "read-only": "warn", leader: "accent", standalone: "accent"}[mode] ?? "plain", mode || "not serving");

async function overviewView(_, {status, ensemble}) {
  const tile = (name, value, detail) => h("div.card.tile", h("h2", name), h("strong", value), faint(detail));
  return status && [
    h("div.tiles",
      tile("Nodes", count(status.nodes), `${count(status.ephemerals)} ephemeral`),
      tile("Tree", bytes(status.treeBytes), `at zxid ${status.zxid}`),
      tile("Sessions", count(status.sessions), `${plural(status.connections, "connection")} here`),
      tile("Watches", count(status.watches), "on this member")),
    h("div.charts",
      chart("Requests a second, here", "requests", rough),
      chart("Writes a second, in all", "writes", rough),
      chart("Mean latency, here", "latency", micros)),
    ensemble && membersCard(ensemble),
    await answered("busiest", {}, busiestCard),
  ];
}

function membersCard({quorum, members}) {
  const row = m => [
    [h("b", m.id), m.self && faint(" this one")],
    m.answered ? role(m.mode) : badge("bad", "no answer"),
    theirs(m.address || "—"),
    m.problem ? h("span.problem", visible(m.problem)) : h("span.healthy", "healthy"),
    ...(m.answered ? [h("span.mono", m.zxid), count(m.lag), count(m.connections), visible(m.version)] : Array(4).fill("—")),
  ];
  return card("Members", quorum ? badge("good", "quorum") : badge("bad", "no quorum"),
    table(["Member", "Role", "Address", "Health", "Zxid#", "Lag#", "Connections#", "Version#"], members.map(row)));
}
