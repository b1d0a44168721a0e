"use strict";
// Keeps the view that the address names up to date.

const refreshMillis = 1000;
const views = new Map([
  ["overview", overviewView], ["tree", treeView], ["locks", locksView], ["sessions", sessionsView], ["session", sessionView],
]);
const main = document.querySelector("main");
const latest = {status: null, ensemble: null};

function parse(hash) {
  const [name, query] = hash.slice(1).split(/\?(.*)/);
  return {name: views.has(name) ? name : "overview", query: Object.fromEntries(new URLSearchParams(query))};
}

// shownHash is the address of what main holds.
let shownHash = null;

async function draw() {
  const hash = location.hash, {name, query} = parse(hash);
  const cutOff = ["", "read-only"].includes(latest.status?.mode)
    && h("section.card.warning", note("This member has no leader, or has not caught up. What it shows may be out of date."));
  const children = [...h("div", cutOff, await views.get(name)(query, latest)).childNodes];
  if (hash !== location.hash) return;
  if (hash !== shownHash) main.replaceChildren(); // A field must not keep what was typed for another view.
  shownHash = hash;
  show(main, children);
  document.querySelectorAll("nav a").forEach(a => a.ariaCurrent = a.hash.startsWith(`#${name}`) ? "page" : null);
}

function showState(status) {
  const self = latest.ensemble?.members.find(m => m.self);
  document.body.classList.toggle("stale", !status);
  show(document.querySelector("#state"), status
    ? [faint(self && `member ${self.id} · `, `up ${duration(status.uptimeMillis)}`), role(status.mode)]
    : [badge("bad", "no answer from this member")]);
}

async function refresh() {
  try {
    const status = await ask("status");
    if (latest.status) record(latest.status, status);
    latest.status = status;
    if (!document.hidden) await draw();
    showState(status);
  } catch (error) {
    showState(null);
    throw error;
  }
}

// The other members can be slow to answer, and nothing else waits for them.
async function refreshMembers() {
  if (!document.hidden) latest.ensemble = await ask("members");
}

async function repeat(task) {
  for (;;) {
    await task().catch(console.error);
    await new Promise(resume => setTimeout(resume, refreshMillis));
  }
}

addEventListener("hashchange", () => draw().catch(console.error));
addEventListener("submit", event => {
  event.preventDefault();
  const {name, query} = parse(event.target.dataset.address);
  location.hash = address(name, {...query, ...Object.fromEntries(new FormData(event.target))});
});
repeat(refreshMembers);
repeat(refresh);
