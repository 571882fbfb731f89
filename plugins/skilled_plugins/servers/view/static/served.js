// The `source` of a page that is served: it fetches what embedded.js finds in the page itself.
const source = (() => {
  const { query, files } = document.getElementById("report").dataset;
  const address = (path, fields) => `${path}?${query}&${new URLSearchParams(fields)}`;
  const notice = Object.assign(document.createElement("p"), { id: "searched", className: "remark", role: "status" });
  document.getElementById("cases")?.before(notice);
  let waiting = 0;
  let searched = null;

  /** While the reader waits for an answer, the index does. */
  async function urgently(address) {
    waiting++;
    try {
      return await request(address);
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
    const unread = `Still reading conversations and files (${Math.floor((100 * read) / total)}%), so more cases may match.`;
    const lost = `The conversations and files of ${leftOut} of these trials are not searched: they are damaged, or too large.`;
    notice.textContent = read < total ? unread : leftOut ? lost : "";
  }

  if (notice.isConnected) setTimeout(() => buildIndex().catch(tellProblem), 100);

  return {
    address,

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
        const { progress, hits } = await urgently(address("search", words.map((word) => ["word", word])));
        showProgress((searched = progress));
        return hits;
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
