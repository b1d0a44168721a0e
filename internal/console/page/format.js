"use strict";

const count = n => n.toLocaleString("en");
const rough = n => n.toLocaleString("en", {notation: "compact", maximumSignificantDigits: 3});
const plural = (n, one, many = one + "s") => `${count(n)} ${n === 1 ? one : many}`;
const micros = n => n < 1e3 ? `${Math.round(n)} µs` : n < 1e6 ? `${rough(n / 1e3)} ms` : `${rough(n / 1e6)} s`;
const moment = millis => millis ? new Date(millis).toLocaleString("sv") : "—"; // Swedish has the order of ISO 8601.

function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return power ? `${(n / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${n} B`;
}

function duration(millis) {
  const s = Math.floor(millis / 1000), m = Math.floor(s / 60), hours = Math.floor(m / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)} d ${hours % 24} h`;
  if (hours) return `${hours} h ${m % 60} min`;
  return m ? `${m} min ${s % 60} s` : `${s} s`;
}

// visible spells out the characters that could hide or reorder the text around them.
const visible = text =>
  text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, c => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

// flags names the bits that are set in a number, from the lowest up.
const flags = (bits, names) => names.filter((_, i) => bits & (1 << i)).join(", ");
