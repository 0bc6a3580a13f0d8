"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];

let lit = []; // what is highlighted, in the order of the page
let current = null;

function reveal(element) {
  const row = element.closest("summary")?.parentElement ?? element;
  for (let fold = row; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  const pane = element.closest(".pane");
  const [inner, outer] = [element, pane].map((x) => x.getBoundingClientRect());
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    pane.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}

function visit(element) {
  current?.classList.remove("current");
  current = element;
  element.classList.add("current");
  reveal(element);
}

// Highlights these elements, and brings the first in each other pane into sight.
function select(elements, clicked, status) {
  for (const element of lit) element.classList.remove("lit");
  lit = elements;
  for (const element of lit) element.classList.add("lit");
  for (const pane of all(".pane")) {
    const first = pane.contains(clicked) ? null : lit.find((x) => pane.contains(x));
    if (first) reveal(first);
  }
  visit(clicked);
  byId("status").textContent = status;
  byId("next").hidden = lit.length < 2;
}

const counted = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

function selectValue(value) {
  const same = all("var").filter((other) => other.textContent === value.textContent);
  const uses = same.filter((other) => other.classList.contains("use"));
  select(same, value, `${value.textContent}: ${counted(uses.length, "use")}`);
}

function selectLine(row) {
  const same = all(`[data-line="${row.dataset.line}"]`);
  const ops = same.filter((other) => other.classList.contains("op"));
  select(same, row, `${counted(ops.length, "op")} from this line`);
}

function followLink(button) {
  const [here, there] = [button.closest(".op"), byId(button.dataset.to)];
  select([here, there], there, "A push and its pop");
}

function next() {
  if (lit.length) visit(lit[(lit.indexOf(current) + 1) % lit.length]);
}

document.querySelector("main").addEventListener("click", (event) => {
  const target = event.target.closest("var, [data-to], [data-line]");
  if (!target) return;
  if (target.matches("var, [data-to]")) event.preventDefault(); // a loop's heading stays open
  if (target.matches("var")) selectValue(target);
  else if (target.dataset.to) followLink(target);
  else selectLine(target);
});
document.addEventListener("keydown", (event) => event.key === "n" && next());
byId("next").onclick = next;
byId("fold").onclick = () => all("details").forEach((fold) => (fold.open = false));
byId("unfold").onclick = () => all("details").forEach((fold) => (fold.open = true));
byId("types").onchange = (event) => document.body.classList.toggle("untyped", !event.target.checked);
