"use strict";

const noLocks = "Nobody holds a lock or leads now.";
const who = c => c.hidden ? badge("warn", "protected") : c.label ? theirs(c.label) : faint("no label");
const asked = c => !c.hidden && `${duration(c.millis ?? 0)} ago`;

function busiestCard({page}) {
  const row = ({path, contest, holders, waiting, unordered, page: {items: [first]}}) => [
    [h("a", {href: address("locks", {path})}, theirs(path)), badge("accent", contest)],
    [who(first), holders > 1 && faint(` and ${count(holders - 1)} more`)], asked(first), unordered ? faint("—") : count(waiting),
  ];
  return card("Locks and elections", page.total > page.items.length && h("a", {href: "#locks"}, `all ${count(page.total)}`),
    page.total > 0 ? table(["Path", "Held by", "Asked#", "Waiting#"], page.items.map(row)) : note(noLocks));
}

async function locksView(query) {
  const {path, match = ""} = query;
  const none = path ? "Nobody holds or waits for this now." : match ? "No lock or election has that in its path." : noLocks;
  return [
    h("div.bar", h("h1", "Locks and elections"), field("locks", {}, "match", "Filter by path", match)),
    await answered("locks", query, ({age, page}) => [
      pager("locks", {match}, page),
      page.total > 0 ? page.items.map(lock => lockCard(lock, Boolean(path))) : h("section.card", note(none)),
      h("p.footnote", asOf(age)),
    ]),
  ];
}

function lockCard({path, contest, holders, waiting, unordered, page}, whole) {
  const row = (c, i) => [
    c.holds ? badge("good", contest === "election" ? "leads" : "holds") : badge("plain", `waits · ${count(page.from + i + 1 - holders)}`),
    who(c),
    contest === "election" ? faint("—") : c.shared ? "shared" : "exclusive",
    c.session ? sessionLink(c.session) : !c.hidden && badge("warn", "none: it never expires"),
    h("span.mono", c.token), asked(c),
  ];
  const rest = page.total - page.items.length;
  return h("div.lock", card([nodeLink(path), badge("accent", contest)],
    faint(unordered ? "keeps no queue" : `${count(waiting)} waiting`),
    whole && pager("locks", {path}, page),
    table(["State", "Who", "Mode", "Session", "Token#", "Asked#"], page.items.map(row)),
    !whole && rest > 0 && note(h("a", {href: address("locks", {path})}, `${count(rest)} more`))));
}
