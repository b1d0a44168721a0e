"use strict";

const childPath = (path, name) => `${path === "/" ? "" : path}/${name}`;

async function treeView(query) {
  const path = query.path?.replace(/\/$/, "") || "/";
  return [
    h("div.bar", crumbs(path), field("tree", {}, "path", "Go to a path")),
    await answered("node", {...query, path}, node => h("div.split", childrenCard(path, query, node.page), nodeCard(node))),
  ];
}

function crumbs(path) {
  const names = path.split("/").filter(Boolean);
  return h("h1", nodeLink("/"), names.map((name, i) => [i > 0 && faint("/"), nodeLink("/" + names.slice(0, i + 1).join("/"), name)]));
}

function childrenCard(path, query, page) {
  const row = ({name, summary}) => summary
    ? [[nodeLink(childPath(path, name), name), summary.kind !== "persistent" && badge("plain", summary.kind)],
      summary.children ? count(summary.children) : faint("—"), bytes(summary.bytes), faint(moment(summary.modified))]
    : [[theirs(name), badge("warn", "protected")], "", "", ""];
  return card(plural(page.total, "child", "children"), page.total > 0 && field("tree", {path}, "start", "Jump to a name", query.start),
    pager("tree", {path}, page),
    page.total > 0 ? table(["Name", "Children#", "Data#", "Modified#"], page.items.map(row)) : note("There is nothing below this node."));
}

function nodeCard(node) {
  const grant = ({identity, perms}) => h("div", theirs(identity), " ", faint(flags(perms, ["read", "write", "create", "delete", "admin"])));
  return card("Data", [faint(bytes(node.bytes), node.truncated && ", of which this is the start"), badge("plain", node.kind)],
    node.bytes > 0 ? h(node.binary ? "pre.binary" : "pre", visible(node.data)) : note("This node has no data."),
    facts([
      node.owner && ["Session", sessionLink(node.owner)],
      ["Created", [moment(node.created), faint(` at ${node.czxid}`)]],
      ["Modified", [moment(node.modified), faint(` at ${node.mzxid}`)]],
      ["Version", count(node.version)],
      ["Descendants", count(node.descendants)],
      ["ACL", node.acl.map(grant)],
    ]));
}
