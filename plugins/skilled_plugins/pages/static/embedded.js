// The `source` of a page that holds all its trials and files. A page that is served has another, which fetches them.
const source = (() => {
  const cases = new Map(JSON.parse(document.getElementById("data").textContent));
  const base64 = (name) => document.getElementById(name).textContent;
  const bytes = (name) => Uint8Array.from(atob(base64(name)), (letter) => letter.charCodeAt(0));
  const urls = new Map();

  // The HTML is ours, and all text in it is escaped, so patterns can take it apart much faster than a parser.
  const OWN_WORDS = /<(h4|dt|small|a|button)\b[^>]*>[^]*?<\/\1>/g;
  const INLINE_TAGS = /<\/?(?:span|b|u|s|em|strong|code)\b[^>]*>/g;
  const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&#34;": '"', "&#39;": "'" };
  const textOf = (html) =>
    html
      .replace(OWN_WORDS, "\n")
      .replace(INLINE_TAGS, "")
      .replace(/(?:<[^>]*>\n*)+/g, "\n")
      .replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity);

  const trials = [...cases].flatMap(([id, sides]) =>
    sides.flatMap((side, place) => side.flatMap((html, index) => (html ? [{ id, side: place, index, html }] : []))),
  );
  let indexed = 0;
  function indexFor(milliseconds) {
    for (const end = performance.now() + milliseconds; indexed < trials.length && performance.now() < end; indexed++) {
      const trial = trials[indexed];
      trial.lower = (trial.text = textOf(trial.html)).toLowerCase();
    }
    if (indexed < trials.length) setTimeout(indexFor, 0, milliseconds);
  }
  setTimeout(indexFor, 0, 20);

  return {
    /** The element of trial.html for a trial, by its case's id and its places from 0. */
    trial: async (id, side, index) => cases.get(id)[side][index] && parsed(cases.get(id)[side][index]),

    /** The trials that hold any of some lower-case words: which of them, and the text around the first. */
    async search(words) {
      indexFor(Infinity);
      const hits = [];
      for (const { id, side, index, text, lower } of trials) {
        const found = words.filter((word) => lower.includes(word));
        if (!found.length) continue;
        const at = lower.indexOf(found[0]);
        const start = Math.max(at - 40, text.lastIndexOf("\n", at) + 1);
        hits.push({ id, side, index, words: found, around: text.slice(start, at + 160) });
      }
      return hits;
    },

    /** Addresses for a published file. A blob has our origin, so it never gets a type that could run. */
    picture: (name, type) => `data:${type};base64,${base64(name)}`,
    download(name) {
      if (!urls.has(name)) urls.set(name, URL.createObjectURL(new Blob([bytes(name)], { type: "application/octet-stream" })));
      return urls.get(name);
    },
    text: async (name) => new TextDecoder().decode(bytes(name)),
  };
})();
