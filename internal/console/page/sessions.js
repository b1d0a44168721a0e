"use strict";

const client = s => s.client ? h("span.mono", s.client) : faint(s.ended ? "ended" : "not connected to this member");

async function sessionsView(query) {
  const row = s => [
    sessionLink(s.id), client(s), duration(s.timeoutMillis), duration(s.leftMillis), count(s.ephemerals), s.client ? count(s.watches) : faint("—"),
  ];
  return [
    h("div.bar", h("h1", "Sessions"), field("session", {}, "id", "Go to a session id")),
    await answered("sessions", query, ({age, page}) => card(plural(page.total, "session"), asOf(age),
      pager("sessions", {}, page),
      page.total > 0
        ? table(["Session", "Client", "Timeout#", "Lapses in#", "Ephemerals#", "Watches#"], page.items.map(row))
        : note("No client has a session."))),
  ];
}

async function sessionView(query) {
  return [
    h("div.bar", h("h1", "Session ", theirs(query.id ?? "")), field("session", {}, "id", "Go to a session id")),
    await answered("session", query, s => [
      h("section.card", facts([["Client", client(s)], ["Timeout", duration(s.timeoutMillis)], ["Lapses in", duration(s.leftMillis)]])),
      h("div.split",
        card(plural(s.page.total, "ephemeral node"), asOf(s.age),
          pager("session", {id: s.id}, s.page),
          s.page.total > 0 ? table(["Path"], s.page.items.map(path => [nodeLink(path)])) : note("It has none that anyone may read.")),
        watchesCard(s)),
    ]),
  ];
}

function watchesCard({client, watches, watched}) {
  if (!client) return card("Watches", null, note("Only the member that has its connection knows them."));
  const row = ({path, mode}) => [nodeLink(path), flags(mode, ["data", "children", "persistent", "recursive"])];
  return card(plural(watches, "watched path"), watched.length < watches && faint(`${count(watched.length)} shown`),
    watched.length > 0 && table(["Path", "Kind"], watched.map(row)));
}
