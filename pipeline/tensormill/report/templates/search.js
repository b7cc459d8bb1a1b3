"use strict";
// Labels reach the page only through textContent, so none is ever read as markup.
const MOST_HITS = 15;
const box = document.getElementById("search");
const more = document.getElementById("more");
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
let labels;

function readLabels() {
  return [...document.querySelectorAll("script[data-mode]")].flatMap((source) =>
    JSON.parse(source.textContent).map((entry) => ({ entry, key: folded(entry[0]), ...source.dataset })),
  );
}

function add(parent, tag, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

// An entry is a label, and then a tensor's share as text, or a model's pairs of component and value.
function placesOf({ entry, anchor }) {
  const places = [];
  for (let at = 2; at < entry.length; at += 2) {
    if (entry[at]) places.push({ id: entry[at - 1], card: anchor + entry[at - 1], value: entry[at] });
  }
  return places;
}

function list(hit) {
  const row = document.getElementById("hits").insertRow();
  add(row.insertCell(), "bdi", hit.entry[0]);
  add(row.insertCell(), "bdi", hit.mode);
  const cell = row.insertCell();
  for (const { id, card, value } of placesOf(hit)) {
    const link = add(cell, "a", `${box.dataset.noun} ${id}`);
    if (document.getElementById(card)) link.href = `#${card}`;
    add(cell, "span", Number(value.toPrecision(2)));
  }
  if (!cell.firstChild) cell.textContent = hit.anchor ? `in no ${box.dataset.noun}` : hit.entry[1];
}

function search() {
  const query = folded(box.value.trim());
  labels ??= readLabels();
  const found = query ? labels.filter((label) => label.key.includes(query)) : [];
  const closeness = (label) => (label.key === query) + label.key.startsWith(query);
  const listed = found.sort((one, other) => closeness(other) - closeness(one)).slice(0, MOST_HITS);
  document.getElementById("hits").replaceChildren();
  listed.forEach(list);

  const linked = new Set(listed.flatMap(placesOf).map((place) => place.card));
  let marked = 0;
  for (const card of document.querySelectorAll("article")) {
    const lines = [...card.querySelectorAll("li")].filter((line) =>
      line.classList.toggle("found", query !== "" && folded(line.firstChild.textContent).includes(query)),
    );
    marked += lines.length;
    card.hidden = query !== "" && !lines.length && !linked.has(card.id);
  }
  if (more) more.open = more.classList.toggle("searched", query !== "");

  const shown = found.length > MOST_HITS ? `, and the first ${MOST_HITS} are listed` : "";
  const count = found.length ? `${found.length.toLocaleString("en")} found${shown}.` : "";
  document.getElementById("count").textContent =
    count || (marked ? "Found on the cards below." : query && "No label that the box covers has this text.");
}

box.addEventListener("input", search);
