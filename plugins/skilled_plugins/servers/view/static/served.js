// The `source` of a page that is served: it fetches what embedded.js finds in the page itself.
const source = (() => {
  const { query, files } = document.getElementById("report").dataset;
  const address = (path, fields) => `${path}?${query}&${new URLSearchParams(fields)}`;
  const notice = Object.assign(document.createElement("p"), { id: "searched", className: "remark", role: "status" });
  document.getElementById("cases")?.before(notice);
  let waiting = 0;

  // Only the first cases come whole. Each of the others is an empty row until it is to be shown.
  const [ownTexts, places] = [new Map(), new Map()];
  for (const row of document.querySelectorAll(".case")) places.set(row, places.size);
  const later = new DocumentFragment();
  for (const [id, filters, text] of JSON.parse(document.getElementById("later-cases").textContent)) {
    const row = Object.assign(later.appendChild(document.createElement("details")), { className: "case", hidden: true });
    row.setAttribute("data-case", id);
    row.setAttribute("data-filters", filters);
    ownTexts.set(row, text.toLowerCase());
    places.set(row, places.size);
  }
  document.querySelector("#cases > .foot")?.before(later);
  let searched = null;
  const naming = (some) => ({ method: "POST", body: some.map((row) => places.get(row)).join() });
  const asWords = (words) => words.map((word) => ["word", word]);

  /** While the reader waits for an answer, the index does. */
  async function urgently(address, options) {
    waiting++;
    try {
      return await request(address, options);
    } finally {
      waiting--;
    }
  }

  /** Has the server read every trial's conversation and files, and repeats a search that came too early. */
  async function buildIndex() {
    for (let [progress, repeatAt] = [null, 0]; !progress || progress.read < progress.total; ) {
      while (waiting || document.hidden) await pause(50);
      progress = await request(address("index"));
      const isDue = progress.read === progress.total || performance.now() > repeatAt;
      if (isDue && chosen.q && searched && searched.read < progress.read) {
        await searchAgain();
        repeatAt = performance.now() + 1000;
      }
    }
    notice.dataset.ready = "";
  }

  async function searchAgain() {
    listed.q = null;
    await show();
  }

  function showProgress({ read, total, leftOut }) {
    const unread = `Still reading checks, conversations and files (${Math.floor((100 * read) / total)}%), so more cases may match.`;
    const lost = `The conversations and files of ${leftOut} of these trials are not searched: they are damaged, or too large.`;
    notice.textContent = read < total ? unread : leftOut ? lost : "";
  }

  if (notice.isConnected) setTimeout(() => buildIndex().catch(tellProblem), 100);

  return {
    address,
    ownTexts,

    /** Gives empty rows their summaries, and says whether it could. */
    async fill(empty) {
      try {
        const html = await urgently(address("summaries"), naming(empty));
        [...parsed(html).children].forEach((summary, place) => empty[place].firstChild ?? empty[place].append(summary));
        return true;
      } catch (error) {
        tellProblem(error);
        return false;
      }
    },

    /** The text around the first hit in each of some rows. A search brings it only for the first cases. */
    excerpts: (words, some) => urgently(address("excerpts", asWords(words)), naming(some)).catch(tellProblem),

    async trial(id, side, number) {
      const trial = { case: id, side, number };
      try {
        return withLabelControls(trial, await urgently(address("trial", trial)));
      } catch (error) {
        return make("div", { className: "trial" }, make("p", { className: "alert warn" }, asSentence(error.message)));
      }
    },

    async search(words) {
      try {
        const { progress, hits } = await urgently(address("search", asWords(words)));
        showProgress((searched = progress));
        return hits.map(([id, side, index, words, around]) => ({ id, side, index, words, around }));
      } catch (error) {
        notice.textContent = `Only ids and titles are searched. ${asSentence(error.message)}`;
        return [];
      }
    },

    picture: (name, type) => `${files}?${name}&type=${encodeURIComponent(type)}`,
    download: (name) => `${files}?${name}`,
    text: async (name) => (await fetch(`${files}?${name}`)).text(),
  };
})();
