// The address holds all that is chosen: #filter=failed&q=words&case=ID&trial=2,1. `trial` has a number for each side.
const ADDRESS_KEYS = ["filter", "q", "case", "trial"];

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(ADDRESS_KEYS.map((key) => [key, given.get(key) ?? ""]));
}

function addressOf(chosen) {
  const pair = (key) => `${key}=${encodeURIComponent(chosen[key].toWellFormed()).replaceAll("%2C", ",")}`;
  return `#${ADDRESS_KEYS.filter((key) => chosen[key]).map(pair).join("&")}`;
}

function writeAddress(chosen, isNewStep) {
  const address = addressOf(chosen);
  if (address !== (location.hash || "#")) history[isNewStep ? "pushState" : "replaceState"](null, "", address);
}
