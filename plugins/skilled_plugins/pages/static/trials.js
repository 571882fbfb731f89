// An open case: a panel for each side, with the chosen trial in it.
const outcomeOf = (cell) => cell.classList[1];
const cellsOf = (row) => all(":scope > summary .cells", row).map((side) => [...side.children]);
const viewsOf = (viewer) => all(":scope > .view", viewer);

function showView(view) {
  const buttons = all(":scope > .bar > button", view.parentElement);
  viewsOf(view.parentElement).forEach((each, index) => {
    each.hidden = each !== view;
    buttons[index].ariaPressed = each === view;
  });
}

/** Gives new HTML its files, and lets the keyboard reach what scrolls. */
function prepare(element) {
  for (const picture of all("img[data-file]", element)) picture.src = source.picture(picture.dataset.file, picture.dataset.type);
  for (const link of all("a[data-file]", element)) link.href = source.download(link.dataset.file);
  for (const frame of all("iframe[data-file]", element)) source.text(frame.dataset.file).then((html) => (frame.srcdoc = html));
  for (const view of all(".view", element)) {
    scrolling.observe(view);
    for (const child of view.children) scrolling.observe(child);
  }
}

const scrolling = new ResizeObserver((entries) => {
  for (const view of entries.map(({ target }) => target.closest(".view"))) {
    if (view.scrollHeight > view.clientHeight + 1 || view.scrollWidth > view.clientWidth + 1) view.tabIndex = 0;
  }
});

/** The trials to open on: those with the most words of the search, and otherwise a pass beside a failure. */
function tellingTrials(row, hits, wantsFailure) {
  const sides = cellsOf(row).map((cells) => cells.map(outcomeOf));
  const isFailure = (outcome) => ["failed", "error"].includes(outcome);
  const rates = sides.map((side, place) => {
    const passes = side.filter((outcome) => outcome === "passed").length;
    // The side that the case's label is about shows the failure in a tie, and whenever failures were asked for.
    const handicap = place === +$("#cases").dataset.subject ? (wantsFailure ? 2 : 1e-9) : 0;
    return passes / (passes + side.filter(isFailure).length || 1) - handicap;
  });
  const best = sides.length > 1 ? rates.indexOf(Math.max(...rates)) : -1;
  const hasOtherFailure = sides.some((side, place) => place !== best && side.some(isFailure));
  return sides.map((side, place) => {
    const [hit] = hits.filter((each) => each.side === place).sort((a, b) => b.words.length - a.words.length);
    const wanted = place === best && hasOtherFailure ? side.indexOf("passed") : side.findIndex(isFailure);
    const fallbacks = [side.indexOf("passed"), side.findIndex((outcome) => outcome !== "not-run"), 0];
    return [hit?.index, wanted, ...fallbacks].find((index) => index >= 0);
  });
}

function panelFor(cells, name) {
  const tabs = cells.map((cell, index) => {
    const outcome = outcomeOf(cell);
    const properties = { type: "button", value: index, ariaLabel: `Trial ${index + 1}: ${outcome}` };
    return make("button", properties, make("i", { className: `cell ${outcome}` }), cells.length > 1 ? index + 1 : outcome);
  });
  const heading = make("div", { className: "tabs" }, make("h3", { title: name }, name), make("div", {}, ...tabs));
  return make("div", { className: "panel" }, heading, make("div", { className: "trial" }));
}

const pathOf = (file) => $("code", file).textContent;

/** Gives the files of one name the same row on every side. */
function alignFiles(panels) {
  const paths = [];
  for (const list of all(".files", panels)) {
    let place = 0;
    for (const path of all(".file", list).map(pathOf)) {
      if (!paths.includes(path)) paths.splice(place, 0, path);
      place = paths.indexOf(path) + 1;
    }
  }
  for (const file of all(".file", panels)) file.style.gridRow = paths.indexOf(pathOf(file)) + 2;
  const fileRows = paths.length + 2; // With their heading and the remarks.
  panels.style = `--file-rows: ${fileRows}; --rows: ${fileRows + 6}; grid-auto-rows: 46px${" auto".repeat(fileRows + 5)}`;
}

function toggleNamesakes({ target }) {
  const files = target.matches(".panels .file") ? all("details.file", target.closest(".panels")) : [];
  for (const file of files) if (pathOf(file) === pathOf(target)) file.open = target.open;
}

/** Shows a trial of each side, by its place from 0. */
async function showTrials(row, chosen, address) {
  const sides = cellsOf(row);
  if (!$(".panels", row)) {
    const panels = all(".cells", row).map((cells, place) => panelFor(sides[place], cells.dataset.side));
    row.append(make("div", { className: "panels" }, ...panels), make("a", { className: "link" }, "Link to this case"));
  }
  $(".link", row).href = address;
  const fill = async (panel, place) => {
    const [index, tabs] = [chosen[place], all(".tabs button", panel)];
    if (panel.dataset.trial === `${index}`) return;
    panel.dataset.trial = index;
    tabs.forEach((tab, number) => (tab.ariaPressed = number === index));
    const trial = sides[place][index] && (await source.trial(row.dataset.case, place, index));
    if (panel.dataset.trial !== `${index}`) return;
    const hadFocus = panel.lastChild.contains(document.activeElement);
    panel.lastChild.replaceWith(trial || parsed('<div class="trial"><p class="remark">No trial.</p></div>'));
    prepare(panel);
    if (hadFocus) tabs[index].focus({ preventScroll: true });
    if (tabs[index]) tabs[index].parentElement.scrollLeft = tabs[index].offsetLeft - 60;
  };
  await Promise.all(all(".panel", row).map(fill));
  all(".panels", row).forEach(alignFiles);
}

function closeCase(row) {
  if (row.contains(document.activeElement)) row.firstChild.focus({ preventScroll: true });
  row.open = false;
  all(":scope > :not(summary)", row).forEach((part) => part.remove());
}

addEventListener("click", ({ target }) => {
  const button = target.closest(".viewer > .bar > button");
  if (button) showView(viewsOf(button.closest(".viewer"))[all(":scope > button", button.parentElement).indexOf(button)]);
});
addEventListener("toggle", toggleNamesakes, true);
all("#skill-change").forEach(prepare);
