// Pages that are lists. The server writes them, and writes them again when a run changes or the address does.
const POLL_MILLISECONDS = 1500;
const linesOfPage = () => all(".line, .skills article").map((line) => $("a, summary", line)).filter(Boolean);
const moveBy = (step) => focusNext(linesOfPage(), step, document.activeElement.closest(".line, article") ?? undefined);
onKeys({ j: () => moveBy(1), k: () => moveBy(-1), "/": () => ($("#search")?.focus(), $("#search")?.select()) });

let turn = 0;

/** Replaces the lists with what the address gives now. The focus and the choice of runs stay. */
async function refresh() {
  const thisTurn = ++turn;
  const response = await fetch(location.href);
  const fresh = $("#lists", new DOMParser().parseFromString(await response.text(), "text/html"));
  if (thisTurn !== turn) return;
  if (!fresh) return location.reload();
  const { activeElement } = document;
  const sameLink = (link) => link.tabIndex === 0 && link.getAttribute("href") === activeElement.getAttribute("href");
  for (const choice of all("select[data-touched]")) {
    const next = $(`select[name=${choice.name}]`, fresh);
    if (next) Object.assign(next, { value: choice.value }).dataset.touched = "";
  }
  $("#lists").replaceWith(fresh);
  if (!activeElement.isConnected) all("a", fresh).find(sameLink)?.focus({ preventScroll: true });
}

async function followChanges() {
  for (;;) {
    await pause(POLL_MILLISECONDS);
    const isBusy = () => document.hidden || document.activeElement.matches("input, select, form *") || !getSelection().isCollapsed;
    if (!isBusy() && (await request("version")) !== $("#lists").dataset.version && !isBusy()) await refresh();
  }
}

async function showMore(link) {
  const [list, shown] = [`#${link.closest(".list").id}`, all(".line", link.closest(".list")).length];
  const address = new URL(location.href);
  const key = link.dataset.more;
  address.searchParams.set(key, new URL(link.href).searchParams.get(key));
  history.replaceState(null, "", address);
  await refresh();
  $("a", all(".line", $(list))[shown])?.focus({ preventScroll: true });
}

async function findCase(words) {
  const [address, thisTurn] = [new URL(location.href), ++turn];
  address.searchParams.delete("cases");
  if (words) address.searchParams.set("q", words);
  else address.searchParams.delete("q");
  history.replaceState(null, "", address);
  const html = await request(`${$("#search").dataset.address}&${address.searchParams}`);
  if (thisTurn === turn) $("#grid").outerHTML = html;
}

if ($("#lists")) {
  followChanges().catch(tellProblem);
  let finding = Promise.resolve();
  addEventListener("input", ({ target }) => {
    if (target.matches("#search")) finding = findCase(target.value).catch(tellProblem);
    else target.dataset.touched = "";
  });
  addEventListener("keydown", async (event) => {
    if (!event.target.matches("#search") || !["Enter", "ArrowDown", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape") return event.target.blur();
    await finding;
    $("#grid a")?.[event.key === "Enter" ? "click" : "focus"]();
  });
  addEventListener("click", (event) => {
    if (!event.target.matches("[data-more]")) return;
    event.preventDefault();
    showMore(event.target).catch(tellProblem);
  });
}
