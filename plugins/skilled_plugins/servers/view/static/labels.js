// Agreeing or disagreeing with a check, and the note on it.
const drafts = new Map();
const draftKey = (check) => JSON.stringify([check.closest(".trial").dataset.work, check.dataset.check]);
const trialOf = (element) => JSON.parse(element.closest(".trial").dataset.address);
const factsOf = (check) => JSON.parse(check.dataset.facts);
const namesOf = (check) => JSON.stringify([check.dataset.judge ?? "", check.dataset.check]);

/** What can be said of a check, as [button, verdict, key]. With a skipped one there is nothing to agree with. */
function opinionsOn({ verdict }) {
  if (!verdict) return [["Should pass", "pass", "a"], ["Should fail", "fail", "d"]];
  return [["Agree", verdict, "a"], ["Disagree", verdict === "pass" ? "fail" : "pass", "d"]];
}

function setFacts(check, checks) {
  const place = checks.findIndex(({ judge, id }) => JSON.stringify([judge, id]) === namesOf(check));
  if (place < 0) return;
  const facts = { ...checks[place], place };
  check.dataset.facts = JSON.stringify(facts);
  if (!$(".opinions", check)) {
    const buttons = opinionsOn(facts).map(([text, value, name]) => make("button", { type: "button", value, name }, text));
    const note = make("button", { type: "button", name: "m", ariaExpanded: false }, "Note");
    const ariaLabel = `Your verdict on: ${$("p", check).textContent.slice(0, 200)}`;
    check.append(make("div", { className: "opinions", role: "group", ariaLabel }, ...buttons, note));
  }
  for (const button of all(".opinions [value]", check)) button.ariaPressed = button.value === facts.label;
}

/** A trial's element, with buttons under each check. The open case gets a link to its history. */
function withLabelControls(address, { html, checks, history }) {
  const trial = parsed(html);
  trial.dataset.address = JSON.stringify(address);
  for (const check of all(".check", trial)) setFacts(check, checks);
  if (history && openRow?.dataset.case === address.case && !$("[data-key=h]", openRow)) {
    openRow.appendChild(make("a", { className: "link", href: history }, "History of this case")).dataset.key = "h";
  }
  return trial;
}

/** Both sides may show the same work, and two judges the same criterion, so every open check is brought up to date. */
async function showLabels(trial) {
  const { html, checks } = await request(source.address("trial", { ...trialOf(trial), "checks-only": 1 }));
  const fresh = all(".check", parsed(html));
  all(".check[data-facts]", trial).forEach((check) => {
    $(".opinion", check)?.remove();
    const opinion = $(".opinion", fresh.find((each) => namesOf(each) === namesOf(check)));
    if (opinion) $(".opinions", check).before(opinion);
    setFacts(check, checks);
  });
}

let saving = Promise.resolve();

/** Labels are saved one after another. `choose` gives the opinion, from the check as it stands by then. */
function save(check, choose) {
  const [address, key] = [source.address("label", trialOf(check)), draftKey(check)];
  const attempt = async () => {
    const facts = factsOf(check);
    const [opinion, note] = [choose(facts), drafts.get(key) ?? facts.note];
    const body = JSON.stringify({ check: facts.place, opinion, note: opinion === "withdraw" ? "" : note });
    const { section } = await request(address, { method: "POST", body });
    if (opinion === "withdraw" && note) drafts.set(key, note);
    else drafts.delete(key);
    const top = check.getBoundingClientRect().top;
    $("#labels").innerHTML = section;
    scrollBy(0, check.getBoundingClientRect().top - top);
    closeNote(check);
    await Promise.all(all(".trial[data-address]").map(showLabels));
    const agreement = all("#labels .agreement").map((each) => each.textContent);
    tell([opinion === "withdraw" ? "The label is withdrawn." : "Saved.", ...agreement].join(" "));
  };
  saving = saving.then(attempt).catch(tellProblem);
}

function openNote(check) {
  const facts = factsOf(check);
  const value = drafts.get(draftKey(check)) ?? facts.note;
  const text = make("textarea", { value, rows: 3, maxLength: 10000, ariaLabel: "Your note", placeholder: "Why?" });
  const choices = facts.label ? [["", facts.label]] : opinionsOn(facts);
  const buttons = choices.map(([name, value]) => make("button", { value }, name ? `Save as “${name}”` : "Save"));
  check.append(make("form", { className: "note" }, text, ...buttons));
  $("[name=m]", check).ariaExpanded = true;
  text.focus();
}

function closeNote(check) {
  const [form, button] = [$("form", check), $("[name=m]", check)];
  if (form?.contains(document.activeElement)) button.focus();
  form?.remove();
  button.ariaExpanded = false;
}

addEventListener("click", ({ target }) => {
  const check = target.closest(".check");
  if (target.matches(".opinions [name=m]")) return $("form", check) ? closeNote(check) : openNote(check);
  if (target.matches(".opinions [value]")) {
    target.focus();
    save(check, ({ label }) => (label === target.value && !$("form", check) ? "withdraw" : target.value));
  }
});
addEventListener("submit", ({ target, submitter }) => {
  if (target.matches(".note")) save(target.closest(".check"), () => submitter.value);
});
addEventListener("input", ({ target }) => {
  if (target.matches(".note textarea")) drafts.set(draftKey(target.closest(".check")), target.value);
});
// It comes before the report's own keys, for which Esc closes the case.
document.addEventListener("keydown", (event) => {
  const form = event.target.closest(".note");
  if (form && event.key === "Escape") {
    event.stopPropagation();
    closeNote(form.closest(".check"));
  } else if (form && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    const [first, other] = all("button", form);
    first[other ? "focus" : "click"]();
    event.preventDefault();
  }
});

const moveToCheck = (step) => focusNext(all(".opinions [name=a]"), step, document.activeElement.closest(".check") ?? undefined);
function pressInCheck({ key, target, repeat }) {
  const check = target.closest(".check");
  if (check && !repeat) $(`.opinions [name=${key}]`, check)?.click();
}
onKeys({ ".": () => moveToCheck(1), ",": () => moveToCheck(-1), a: pressInCheck, d: pressInCheck, m: pressInCheck });
