// The list of cases. Whatever the reader does changes the address, and `show` makes the page agree with it.
const CASES_AT_ONCE = 100;
const rows = all(".case");
let chosen = readAddress();
let listed = { filter: null, q: null, words: [], hits: new Map(), matches: rows, room: CASES_AT_ONCE };
let visible = rows.slice(0, CASES_AT_ONCE);
let openRow = null;
let openTrials = [];
let turn = 0;

const filterNames = all("#filters button").map((button) => button.value);
const ownTexts = source.ownTexts ?? new Map();
const ownText = (row) => ownTexts.get(row) ?? ownTexts.set(row, row.firstChild.children[1].textContent.toLowerCase()).get(row);

async function findCases({ filter, q }) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const hits = q === listed.q ? listed.hits : Map.groupBy(words.length ? await source.search(words) : [], (hit) => hit.id);
  const isMatch = (row) => {
    if (filterNames.indexOf(filter) > 0 && !row.getAttribute("data-filters").split(",").includes(filter)) return false;
    const found = (words.length && hits.get(row.getAttribute("data-case"))) || [];
    return words.every((word) => found.some((hit) => hit.words.includes(word)) || ownText(row).includes(word));
  };
  return { filter, q, words, hits, matches: rows.filter(isMatch), room: CASES_AT_ONCE };
}

const hitsOf = (row) => listed.hits.get(row.dataset.case) ?? [];

function showList() {
  const { matches, room } = listed;
  const shown = new Set([...matches.slice(0, room), ...(openRow ? [openRow] : [])]);
  for (const row of visible) if (!shown.has(row)) row.hidden = true;
  visible = rows.filter((row) => shown.has(row));
  for (const row of visible) {
    if (row.hidden) row.hidden = false;
    $(".around", row)?.remove();
    const [hit] = hitsOf(row);
    if (hit?.around) $(".cells", row).parentElement.append(make("span", { className: "around" }, hit.around));
  }
  const count = Math.min(matches.length, room);
  const total = count === matches.length ? rows.length : matches.length;
  $("#shown").textContent = count ? (count < rows.length ? `Showing ${count} of ${total}.` : "") : "No case matches.";
  $("#more").hidden = count === matches.length;
}

function chosenTrials(row, problems) {
  const [sides, numbers] = [cellsOf(row), chosen.trial.split(",")];
  return tellingTrials(row, hitsOf(row), chosen.filter === "failed").map((telling, place) => {
    if (sides[place][numbers[place] - 1]) return numbers[place] - 1;
    if (numbers[place] && sides[place].length) problems.push(`This case has no trial ${numbers[place]}.`);
    return telling;
  });
}

/** Fetches the text around the hits of some rows, where the search left it out. */
async function addExcerpts({ words, hits }, some) {
  const firstHit = (row) => hits.get(row.dataset.case)?.[0];
  const lacking = some.filter((row) => firstHit(row)?.around === null);
  if (lacking.length) (await source.excerpts(words, lacking))?.forEach((text, place) => (firstHit(lacking[place]).around = text));
}

async function show() {
  const thisTurn = ++turn;
  if ($("#search").value !== chosen.q) $("#search").value = chosen.q;
  const isKnown = filterNames.includes(chosen.filter);
  all("#filters button").forEach((button) => (button.ariaPressed = button.value === (isKnown ? chosen.filter : "")));
  const found = chosen.q === listed.q && chosen.filter === listed.filter ? listed : await findCases(chosen);
  if (thisTurn !== turn) return;
  const row = (chosen.case && rows.find((each) => each.getAttribute("data-case") === chosen.case)) || null;
  const wanted = [...found.matches.slice(0, found.room), row].filter(Boolean);
  const empty = wanted.filter((each) => !each.firstChild);
  const [isFilled] = await Promise.all([!empty.length || source.fill(empty), addExcerpts(found, wanted)]);
  if (!isFilled || thisTurn !== turn) return;
  listed = found;

  const problems = isKnown ? [] : [`No case in this report is “${chosen.filter}”, so all are listed.`];
  if (chosen.case && !row) problems.push(`This report has no case “${chosen.case}”.`);
  if (openRow && openRow !== row) closeCase(openRow);
  openRow = row;
  showList();
  if (row) {
    openTrials = chosenTrials(row, problems);
    row.open = true;
    await showTrials(row, openTrials, addressOf({ case: chosen.case, trial: chosen.trial }));
  }
  Object.assign($("#problem"), { textContent: problems.join(" "), hidden: !problems.length });
  markHits(listed.words, visible.flatMap((each) => all(".about, .around", each)), row ? all(".trial", row) : []);
}

function choose(changes, isNewStep = true) {
  chosen = { ...chosen, ...changes };
  writeAddress(chosen, isNewStep);
  return show();
}

/** Opens a case, or closes it. It stays where it is on the screen, though one above it may close. */
async function toggleCase(row, isOpen = row !== openRow) {
  const top = Math.max(row.getBoundingClientRect().top, 0);
  await choose({ case: isOpen ? row.dataset.case : "", trial: "" });
  scrollBy(0, row.getBoundingClientRect().top - top);
}

const chooseTrials = (places) => choose({ trial: places.map((index) => index + 1).join(",") }, false);
const chooseFilter = (filter) => choose({ filter, case: "", trial: "" });

async function clickInList(event) {
  const { target } = event;
  const [row, tab] = [target.closest(".case"), target.closest(".tabs button")];
  if (tab) return chooseTrials(openTrials.with(all(".panel", row).indexOf(tab.closest(".panel")), +tab.value));
  if (!target.closest(".case > summary")) return;
  event.preventDefault();
  if (!target.matches(".cell")) return toggleCase(row);
  if (row !== openRow) await toggleCase(row);
  const sides = cellsOf(row);
  const place = sides.findIndex((cells) => cells.includes(target));
  return chooseTrials(openTrials.with(place, sides[place].indexOf(target)));
}

async function followAddress() {
  const before = openRow;
  chosen = readAddress();
  await show();
  if (!$("#problem").hidden) $("#problem").scrollIntoView({ block: "center" });
  else if (openRow && openRow !== before) {
    openRow.firstChild.focus({ preventScroll: true });
    openRow.scrollIntoView();
  }
}

async function showMore() {
  const next = listed.matches[listed.room];
  listed.room *= 3;
  await show();
  next.firstChild.focus({ preventScroll: true });
}

if (rows.length) {
  // One search is one step back, however many letters it took.
  let isTyping = false;
  $("#search").oninput = ({ target }) => {
    choose({ q: target.value, case: "", trial: "" }, !isTyping);
    isTyping = true;
  };
  $("#search").onblur = () => (isTyping = false);
  all("#filters button").forEach((button) => (button.onclick = () => chooseFilter(button.value)));
  $("#more").onclick = showMore;
  $("#cases").onclick = clickInList;
  addEventListener("popstate", () => {
    isTyping = false;
    followAddress();
  });
  requestAnimationFrame(() => setTimeout(() => rows.forEach(ownText), 100)); // So that the first search is quick too.
  if (chosen.case) history.scrollRestoration = "manual";
  followAddress();
}
