// Marking the words of a search, and unfolding whatever hides them.
const MOST_HITS = 500;
const OWN_WORDS = ".trial :is(h4, dt, small, a, button)";
let hitsInCase = [];
let currentHit = -1;

/** The ranges of the words in an element. One may span several nodes, as in coloured code. */
function rangesIn(root, words) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let text = "";
  while (walker.nextNode()) {
    if (walker.currentNode.parentElement.closest(OWN_WORDS)) continue;
    nodes.push({ node: walker.currentNode, start: text.length });
    text += walker.currentNode.data;
  }
  const pattern = new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "gi");
  const ranges = [];
  let at = 0;
  const place = (offset, isEnd) => {
    while (nodes[at + 1]?.start <= offset - isEnd) at++;
    return [nodes[at].node, offset - nodes[at].start];
  };
  for (const found of text.matchAll(pattern)) {
    const range = new Range();
    range.setStart(...place(found.index, 0));
    range.setEnd(...place(found.index + found[0].length, 1));
    if (ranges.push(range) === MOST_HITS) break;
  }
  return ranges;
}

const holderOf = (range) => range.startContainer.parentElement;

function unfold(ranges) {
  const viewsWithHits = new Set(ranges.map((range) => holderOf(range).closest(".view")));
  for (const range of ranges) holderOf(range).closest("details").open = true;
  for (const view of viewsWithHits) {
    const siblings = view?.hidden ? viewsOf(view.parentElement) : [];
    if (siblings.length && !siblings.some((one) => !one.hidden && viewsWithHits.has(one))) showView(view);
  }
  for (const range of ranges) {
    const view = holderOf(range).closest(".view");
    if (viewsWithHits.delete(view) && view && !view.hidden) scrollWithin(view, range);
  }
}

function scrollWithin(view, range) {
  const [box, hit] = [view.getBoundingClientRect(), range.getBoundingClientRect()];
  if (hit.top < box.top || hit.bottom > box.bottom) view.scrollTop += hit.top - box.top - box.height / 3;
  if (hit.left < box.left || hit.right > box.right) view.scrollLeft += hit.left - box.left - box.width / 3;
}

function markHits(words, summaries, trials) {
  const inAll = (elements) => (words.length ? elements.flatMap((element) => rangesIn(element, words)) : []);
  [hitsInCase, currentHit] = [inAll(trials), -1];
  unfold(hitsInCase);
  CSS.highlights.set("hit", new Highlight(...inAll(summaries), ...hitsInCase));
  CSS.highlights.delete("current");
}

function goToHit(step) {
  const shown = hitsInCase.filter((range) => holderOf(range).checkVisibility());
  if (!shown.length) return;
  currentHit = ((currentHit < 0 && step < 0 ? 0 : currentHit) + step + shown.length) % shown.length;
  const range = shown[currentHit];
  const view = holderOf(range).closest(".view");
  if (view) scrollWithin(view, range);
  const { top, bottom } = range.getBoundingClientRect();
  if (top < 60 || bottom > innerHeight - 20) scrollBy(0, top - innerHeight / 2);
  CSS.highlights.set("current", new Highlight(range));
}
