// Following a run: a line for each trial, with its tool calls as they happen.
const MOST_FINISHED = 200;
const OUTCOMES = { PASS: "passed", FAIL: "failed", ERROR: "error", SKIP: "missing" };
const STATES = { running: "Running", finished: "Finished", unfinished: "Stopped before the end" };
const trials = new Map();
let run = null;

const seconds = (time) => (time < 60 ? `${Math.max(time, 0).toFixed(time < 10 ? 1 : 0)} s` : `${Math.floor(time / 60)} min ${Math.floor(time % 60)} s`);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const isUnderWay = (trial) => !trial.outcome && !trial.isLost;

function takeIn(event) {
  const { iteration, case_id: id = "", slot = "", time } = event;
  const key = JSON.stringify([iteration, id, slot]);
  if (event.event === "run_started") {
    for (const trial of trials.values()) if (trial.iteration === iteration && !trial.outcome) trial.isLost = true;
    return;
  }
  if (event.event === "trial_started" || !trials.has(key)) {
    trials.get(key)?.line?.remove();
    trials.set(key, { iteration, id, slot, start: time, calls: [] });
  }
  if (event.event === "tool_called") trials.get(key).calls.push(event);
  if (event.event === "trial_finished") Object.assign(trials.get(key), { outcome: OUTCOMES[event.status], end: time });
}

function lineFor(trial) {
  const [arm, repeat] = trial.slot.split("/");
  const about = [run.arms[arm] ?? arm, repeat && `trial ${repeat}`, run.iterations > 1 && `iteration ${trial.iteration}`];
  const name = make("span", {}, make("b", {}, trial.id), " ", make("small", {}, about.filter(Boolean).join(", ")));
  const summary = make("summary", {}, make("span", { className: "label" }), name, make("small", {}));
  return make("details", { className: "line", open: isUnderWay(trial) }, summary, make("ol", { className: "calls" }));
}

/** A line is kept and added to, so that it keeps the focus and stays open. */
function draw(trial) {
  trial.line ??= lineFor(trial);
  const [label, , facts] = trial.line.firstChild.children;
  const state = trial.outcome ?? (trial.isLost ? "cut off" : "running");
  Object.assign(label, { textContent: state, className: `label ${trial.outcome ?? (trial.isLost ? "warn" : "running")}` });
  const time = trial.isLost ? [] : [seconds((trial.end ?? run.now) - trial.start)];
  facts.textContent = [...(trial.calls.length ? [counted(trial.calls.length, "tool call")] : []), ...time].join(", ");
  const calls = $(".calls", trial.line);
  for (const { time, tool = "", summary = "" } of trial.calls.slice(calls.children.length)) {
    calls.append(make("li", {}, make("small", {}, seconds(time - trial.start)), make("b", {}, tool), make("code", {}, summary)));
  }
  if (trial.outcome && !$("a", trial.line)) {
    const number = run.iterations > 1 ? `&trial=${Object.keys(run.arms).map(() => trial.iteration)}` : "";
    const href = `${$("#open-report").href}#case=${encodeURIComponent(trial.id)}${number}`;
    trial.line.append(make("a", { className: "link", href }, "Open its checks and work"));
  }
  return trial.line;
}

function fill(list, shown) {
  const lines = shown.map(draw);
  for (const line of [...list.children]) if (!lines.includes(line)) line.remove();
  lines.forEach((line, place) => list.children[place] === line || list.insertBefore(line, list.children[place]));
  list.parentElement.hidden = !lines.length;
}

function drawAll() {
  const [every, { activeElement }] = [[...trials.values()], document];
  if (run.state !== "running") for (const trial of every) trial.isLost = !trial.outcome;
  const done = every.filter((trial) => trial.outcome);
  const over = every.filter((trial) => !isUnderWay(trial)).sort((a, b) => (b.end ?? b.start) - (a.end ?? a.start));
  fill($("#under-way"), every.filter(isUnderWay));
  fill($("#finished"), over.slice(0, MOST_FINISHED));
  if (document.activeElement !== activeElement) activeElement.focus({ preventScroll: true });

  const share = run.planned && run.state !== "finished" ? `${done.length.toLocaleString("en")} of ${counted(run.planned, "trial")}` : counted(done.length, "trial");
  const isRecorded = every.length || run.state === "running";
  const state = `${STATES[run.state]}${isRecorded ? `: ${share} done` : ", with no activity recorded"}`;
  if ($("#state").textContent !== state) document.title = $("#state").textContent = state;
  Object.assign($("progress"), { hidden: !(run.planned && isRecorded) || run.state === "finished", max: run.planned || 1, value: done.length });
  const facts = [...Map.groupBy(done, (trial) => trial.slot.split("/")[0])].sort().map(([arm, its]) => {
    const counts = [...Map.groupBy(its, (trial) => trial.outcome)].sort().reverse();
    const said = counts.map(([outcome, each]) => (outcome === "error" ? counted(each.length, outcome) : `${each.length} ${outcome}`));
    return make("div", {}, make("dt", {}, run.arms[arm] ?? arm), " ", make("dd", {}, said.join(", ")));
  });
  $("#counts").replaceChildren(...facts);
}

/** It goes on after the end, since the run may be resumed. */
async function followRun() {
  for (;;) {
    const before = run;
    run = await request(`activity?${new URLSearchParams({ name: $("#live").dataset.name, after: run?.after ?? 0 })}`);
    run.events.forEach(takeIn);
    if (run.events.length > 5000) continue;
    if (run.events.length || run.state === "running" || run.state !== before?.state || before.events.length) drawAll();
    await pause(run.state === "running" ? 500 : 3000);
  }
}

followRun().catch(tellProblem);
