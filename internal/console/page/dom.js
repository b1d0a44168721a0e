"use strict";
// Elements are built from values and never from markup, so text stays text.

// h("td.number", {title: "…"}, children…) makes an element. The attributes are
// optional, and a child that is false or null is left out.
function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  classes.forEach(name => element.classList.add(name));
  if (children[0]?.constructor === Object) {
    Object.entries(children.shift()).forEach(([name, value]) => element.setAttribute(name, value));
  }
  element.append(...children.flat(Infinity).filter(child => child !== false && child != null));
  return element;
}

// show gives an element new children, but keeps those that it can, so that a
// refresh disturbs no selection, focus, scroll position or half-typed field.
function show(parent, children) {
  children.forEach((fresh, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(fresh);
    } else if (old.nodeName !== fresh.nodeName) {
      old.replaceWith(fresh);
    } else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== fresh.data) old.data = fresh.data;
    } else if (!old.isEqualNode(fresh)) {
      old.getAttributeNames().filter(name => !fresh.hasAttribute(name)).forEach(name => old.removeAttribute(name));
      fresh.getAttributeNames().forEach(name => old.setAttribute(name, fresh.getAttribute(name)));
      show(old, [...fresh.childNodes]);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}
