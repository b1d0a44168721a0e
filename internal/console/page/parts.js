"use strict";
// The parts that several views share. All that a view shows follows from its
// address, so every control is a link or a form that leads to another.

const address = (view, query) => `#${view}?${new URLSearchParams(query)}`;

// theirs marks text that a client chose.
const theirs = text => h("bdi.mono", visible(text));
const nodeLink = (path, text = path) => h("a", {href: address("tree", {path})}, theirs(text));
const sessionLink = id => h("a.mono", {href: address("session", {id})}, id);
const badge = (tone, text) => h(`span.badge.${tone}`, text);
const faint = (...text) => h("span.faint", text);
const note = (...text) => h("p.note", text);
const card = (title, aside, ...body) => h("section.card", h("div.heading", h("h2", title), h("div.aside", aside)), body);
const facts = pairs => h("dl.facts", pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))));
const asOf = age => faint(`as of zxid ${age.zxid}`, age.millis >= 2000 && `, ${duration(age.millis)} ago`);

// A heading that ends in "#" is that of a column of numbers.
function table(headings, rows) {
  const cell = (tag, content, i) => h(headings[i].endsWith("#") ? `${tag}.number` : tag, content);
  return h("div.scroll", h("table",
    h("thead", h("tr", headings.map((heading, i) => cell("th", heading.replace(/#$/, ""), i)))),
    h("tbody", rows.map(row => h("tr", row.map((content, i) => cell("td", content, i)))))));
}

// field is a form that leads to the view with the query, and what was typed under name.
function field(view, query, name, hint, value = "") {
  return h("form", {"data-address": address(view, query)},
    h("input", {name, value, placeholder: hint, "aria-label": hint, autocomplete: "off", spellcheck: "false"}));
}

function pager(view, query, {from, size, total, items}) {
  const end = from + items.length;
  const step = (text, to, possible) => possible ? h("a", {href: address(view, {...query, from: to})}, text) : faint(text);
  return items.length < total && h("div.pager",
    h("span.range", `${count(from + 1)}–${count(end)} of ${count(total)}`),
    step("First", 0, from > 0), step("Previous", Math.max(0, from - size), from > 0),
    step("Next", end, end < total), step("Last", total - size, end < total));
}

// A Refusal is an answer from the server, where any other error is the lack of one.
class Refusal extends Error {}

async function ask(question, query = {}) {
  const response = await fetch(`api/${question}?${new URLSearchParams(query)}`, {signal: AbortSignal.timeout(10_000)});
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}

// answered draws the answer to a question, or says why it was refused.
async function answered(question, query, draw) {
  try {
    return draw(await ask(question, query));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return h("section.card", note(error.message));
  }
}
