// What every page of the app has: requests, messages, the choice of two runs, and keys that follow a link.

/** The JSON at an address. It throws an error whose message is for the reader. */
async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("skilled view has stopped. Start it again, and open the new address");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const asSentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

let messageTimer;
function tell(text, isProblem = false) {
  Object.assign($("#message"), { textContent: text, className: isProblem ? "bad" : "" });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => ($("#message").textContent = ""), isProblem ? 15000 : 6000);
}
const tellProblem = (error) => tell(asSentence(error.message), true);

/** Runs the action of a key, unless the key is being typed into something. */
function onKeys(actions) {
  addEventListener("keydown", (event) => {
    const isTyped = event.target.matches("input, textarea, select") || event.isComposing;
    if (isTyped || event.metaKey || event.ctrlKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

/** Moves the focus to the next of some elements after whatever has it now, or to the one before. */
function focusNext(elements, step, from = document.activeElement) {
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const isBeyond = (each) => from.compareDocumentPosition(each) & side && (from === document.body || !from.contains(each));
  (step > 0 ? elements.find(isBeyond) : elements.findLast(isBeyond))?.focus();
}

/** A link in the line that has the focus comes before any other. */
function followLink({ key, target }) {
  const selector = `[data-key="${key}"]`;
  ($(selector, target.closest(".line") ?? document) ?? $(`:not(.line) > ${selector}`))?.click();
}

if (!$("#keys")) {
  $("aside").append(make("div", { id: "keys", className: "card", popover: "auto", role: "dialog", ariaLabel: "Keys" }, make("dl", {})));
  onKeys({ "?": () => $("#keys").togglePopover() });
}
$("#keys dl").append($("#app-keys").content);
onKeys(Object.fromEntries([..."cghlu"].map((key) => [key, followLink])));

addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.matches(".two-runs")) location.href = `compare?${new URLSearchParams(new FormData(event.target))}`;
});
