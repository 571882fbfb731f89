// The keys that cases.html lists.
let lastRow = null;

function moveBy(step) {
  const from = document.activeElement.closest(".case") ?? lastRow ?? openRow;
  const place = visible.indexOf(from) + step;
  if (place === visible.length && !$("#more").hidden) showMore();
  else visible[Math.max(place, 0)]?.firstChild.focus();
}

/** On the side that has the focus, or else on every side. */
function stepTrial(step) {
  if (!openRow) return;
  const [sides, only] = [cellsOf(openRow), all(".panel", openRow).indexOf(document.activeElement.closest(".panel"))];
  const moved = (index, place) => (index + step + sides[place].length) % sides[place].length || 0;
  chooseTrials(openTrials.map((index, place) => (only < 0 || only === place ? moved(index, place) : index)));
}

const stepFilter = (step) =>
  chooseFilter(filterNames.at((Math.max(filterNames.indexOf(chosen.filter), 0) + step) % filterNames.length));

async function openFirstMatch() {
  await show();
  const [row] = listed.matches;
  if (!row) return;
  row.firstChild.focus();
  await toggleCase(row, true);
  goToHit(1);
}

const PAGE_KEYS = {
  "/": () => ($("#search").focus(), $("#search").select()),
  "?": () => $("#keys").togglePopover(),
  j: () => moveBy(1),
  k: () => moveBy(-1),
  "]": () => stepTrial(1),
  "[": () => stepTrial(-1),
  n: () => goToHit(1),
  N: () => goToHit(-1),
  f: () => stepFilter(1),
  F: () => stepFilter(-1),
  Escape: () => ($("#keys").matches(":popover-open") ? $("#keys").hidePopover() : openRow && toggleCase(openRow)),
};
const ROW_KEYS = { ArrowDown: PAGE_KEYS.j, ArrowUp: PAGE_KEYS.k };
const SEARCH_KEYS = {
  Enter: openFirstMatch,
  ArrowDown: () => visible[0]?.firstChild.focus(),
  Escape: () => ((lastRow = null), $("#search").blur()),
};

function keysFor(target) {
  if (target.matches("#search")) return SEARCH_KEYS;
  if (target.matches("input, textarea, select")) return {};
  return target.matches(".case:not([open]) > summary") ? { ...PAGE_KEYS, ...ROW_KEYS } : PAGE_KEYS;
}

if (rows.length) {
  $("#cases").addEventListener("pointerdown", ({ target }) => (lastRow = target.closest(".case")));
  $("#cases").addEventListener("focusin", ({ target }) => (lastRow = target.closest(".case")));
  addEventListener("keydown", (event) => {
    // AltGr and Option are how many keyboards type brackets.
    const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && !"[]".includes(event.key));
    const action = !isShortcut && !event.isComposing && keysFor(event.target)[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
