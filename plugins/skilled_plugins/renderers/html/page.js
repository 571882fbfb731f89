// Text from the data only ever becomes text nodes.
const $ = (selector) => document.querySelector(selector);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const CASES_AT_ONCE = 100;
const FOLDED = ["tool", "result", "file"];
const CHECKS = ["passed", "failed", "skipped"];

const rows = all(".case");
const cases = JSON.parse($("#data").textContent).map((data, index) => ({ ...data, row: rows[index] }));
const byRow = new Map(cases.map((one) => [one.row, one]));
const view = { label: "", words: [], room: CASES_AT_ONCE };

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

function entry([kind, label, text]) {
  if (FOLDED.includes(kind)) {
    const summary = make("summary", "", make("b", "", label), make("span", "preview", text.slice(0, 160)));
    return make("details", `entry ${kind}`, summary, make("pre", "", text));
  }
  const isCheck = CHECKS.includes(kind);
  const tag = (isCheck || kind === "deleted") && make("span", "state", kind);
  const body = text && !(isCheck && text === label) && make("pre", "", text);
  return make("div", `entry ${kind}`, make("p", "", tag, make("b", "", label)), body);
}

function trialView(trial) {
  if (!trial) return [make("p", "absent", "No trial.")];
  const facts = Object.entries(trial.facts).map(([name, value]) =>
    make("div", "", make("dt", "", name), " ", make("dd", "", value)),
  );
  const sections = trial.sections.map(([title, entries]) =>
    make("section", "", title && make("h4", "", title), ...entries.map(entry)),
  );
  return [make("dl", "facts", ...facts), ...sections];
}

function sideView(name, trials, startOnPass) {
  const body = make("div", "trial");
  const tabs = trials.map((trial, index) => {
    const outcome = trial?.outcome ?? "not-run";
    const tab = make("button", "", make("i", `cell ${outcome}`), trials.length > 1 ? `${index + 1}` : outcome);
    tab.ariaLabel = `Trial ${index + 1}: ${outcome}`;
    tab.onclick = () => select(index);
    return tab;
  });
  function select(chosen) {
    tabs.forEach((tab, index) => (tab.ariaPressed = index === chosen));
    body.replaceChildren(...trialView(trials[chosen]));
  }
  const found = trials.findIndex((trial) => view.words.length && trial && hasWords(textOf(trial)));
  const telling = trials.findIndex((trial) => trial && (trial.outcome === "passed") === startOnPass);
  select([found, telling, trials.findIndex(Boolean), 0].find((index) => index >= 0));
  return make("div", "panel", make("div", "tabs", make("h3", "", name), ...tabs), body);
}

function fill(one) {
  if (one.panels) return;
  const names = all(".cells", one.row).map((cells) => cells.dataset.side);
  // A change shows best as a pass beside a failure.
  const better = ["improved", "did better"].includes(one.row.dataset.label) ? "After" : "Before";
  one.panels = one.sides.map((trials, index) => sideView(names[index], trials, names[index] === better));
  const link = Object.assign(make("a", "link", "Link to this case"), { href: address(one) });
  one.row.append(make("div", "panels", ...one.panels), link);
}

const address = (one) => `#case=${encodeURIComponent(one.id)}`;
const hasWords = (text) => view.words.every((word) => text.includes(word));

function textOf(trial) {
  trial.text ??= trial.sections
    .flatMap(([, entries]) => entries.flatMap(([, label, text]) => [label, text]))
    .concat(Object.values(trial.facts))
    .join("\n")
    .toLowerCase();
  return trial.text;
}

function matches(one) {
  if (view.label && !one.row.dataset.filters.split(",").includes(view.label)) return false;
  if (!view.words.length) return true;
  one.text ??= [one.row.querySelector(".about").textContent.toLowerCase()]
    .concat(one.sides.flat().filter(Boolean).map(textOf))
    .join("\n");
  return hasWords(one.text);
}

function refresh(changes) {
  Object.assign(view, { room: CASES_AT_ONCE }, changes);
  let found = 0;
  for (const one of cases) {
    const hidden = !(matches(one) && ++found <= view.room);
    if (one.row.hidden !== hidden) one.row.hidden = hidden;
  }
  all("#filters button").forEach((button) => (button.ariaPressed = button.value === view.label));
  const shown = Math.min(found, view.room);
  const count = shown < cases.length ? `Showing ${shown} of ${found === shown ? cases.length : found}.` : "";
  $("#shown").textContent = found ? count : "No case matches.";
  $("#more").hidden = shown === found;
}

function followLink() {
  const one = cases.find((one) => address(one) === location.hash || `#case=${one.id}` === location.hash);
  if (!one) return;
  one.row.hidden = false;
  fill(one);
  one.row.open = true;
  one.row.firstElementChild.focus({ preventScroll: true });
  one.row.scrollIntoView();
}

function openTrial(event) {
  const one = byRow.get(event.target.closest("summary")?.parentElement);
  if (!one) return;
  fill(one);
  if (!event.target.matches(".cell")) return;
  event.preventDefault();
  const cells = event.target.parentElement;
  const panel = one.panels[all(".cells", one.row).indexOf(cells)];
  all(".tabs button", panel)[[...cells.children].indexOf(event.target)].click();
  one.row.open = true;
}

function pressKey(event) {
  if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { j: 1, k: -1 }[event.key];
  if (event.key === "/") $("#search").focus();
  else if (!step) return;
  else {
    const shown = all(".case:not([hidden])");
    shown[Math.max(shown.indexOf(event.target.closest(".case")) + step, 0)]?.firstElementChild.focus();
  }
  event.preventDefault();
}

$("#theme").onclick = () => {
  const root = document.documentElement.style;
  const isDark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.colorScheme = isDark ? "light" : "dark";
};

if (cases.length) {
  $("#search").oninput = ({ target }) => refresh({ words: target.value.toLowerCase().split(/\s+/).filter(Boolean) });
  all("#filters button").forEach((button) => (button.onclick = () => refresh({ label: button.value })));
  $("#more").onclick = () => refresh({ room: view.room * 3 });
  $("#cases").onclick = openTrial;
  addEventListener("keydown", pressKey);
  addEventListener("hashchange", followLink);
  refresh();
  followLink();
}
