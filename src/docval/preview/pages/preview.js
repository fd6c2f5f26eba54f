// Fills in the banner of a preview, and steps through a page's highlighted changes.
(() => {
  const preview = FACTS;
  const banner = document.getElementById("docval-preview");
  if (!banner) return;
  const { root, page } = banner.dataset;
  const address = (path) => `./${root}${path.split("/").map(encodeURIComponent).join("/")}`;
  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const link = (textContent, href) => create("a", { textContent, href });

  // The marks bring both of their colours, since no tint suits every colour of highlighted code.
  const style = `
    html { scroll-padding-bottom: calc(var(--docval-banner) + 1em) !important; }
    #docval-preview { display: flex; gap: 0 1em; align-items: center; }
    #docval-preview > div { display: flex; flex: 1; flex-wrap: wrap; gap: 0.2em 1.2em; justify-content: center; }
    #docval-preview a { color: inherit; text-decoration: underline; }
    #docval-preview a.docval-failing { color: #ffb3b3; font-weight: bold; }
    #docval-preview button { all: unset; cursor: pointer; padding: 0.2em 0.6em; border: 1px solid #9ca3af; border-radius: 0.3em; }
    #docval-preview :focus-visible { outline: 2px solid #fff; outline-offset: 2px; }
    #docval-preview.docval-collapsed { left: auto !important; padding: 0.3em !important; border-top-left-radius: 0.5em; }
    #docval-preview.docval-collapsed > div { display: none; }
    #docval-spacer { clear: both; flex: none; height: var(--docval-banner); }
    .docval-menu { border-bottom: var(--docval-banner) solid transparent !important; box-sizing: border-box; }
    .docval-added { background: light-dark(#c8f2d1, #14492a); color: light-dark(#0a3016, #e3fbe9); text-decoration: underline #2ea043; }
    .docval-added > :is(img, svg, object, video, iframe) { outline: 4px solid #2ea043; }
    .docval-added:has(> :is(img, svg, object, video, iframe)) { background: none; color: inherit; }
    .docval-removed { background: light-dark(#ffd7d5, #63201f); color: light-dark(#4c0d0d, #ffe9e7); text-decoration: line-through; white-space: pre-wrap; }
    .docval-lines { display: block; }
    .docval-code { font: 0.85em/1.5 ui-monospace, monospace; }
    pre .docval-removed { white-space: inherit; -webkit-user-select: none; user-select: none; }
    [data-theme=dark] :is(.docval-added, .docval-removed) { color-scheme: dark; }
    [data-theme=light] :is(.docval-added, .docval-removed) { color-scheme: light; }
    .docval-removed:has(> img) { background: none; color: inherit; text-decoration: none; }
    .docval-removed > img { outline: 4px solid #f0303a; }
    .docval-removed:has(> img), .docval-removed:has(> img) + .docval-added {
      display: inline-block; box-sizing: border-box; max-width: 50%; padding: 8px; vertical-align: top; text-decoration: none;
      &::before { content: "After"; display: block; margin-bottom: 6px; font-size: 0.85rem; }
      &.docval-removed::before { content: "Before"; }
      > img { max-width: 100% !important; height: auto !important; }
      @media (max-width: 40rem) { max-width: 100%; }
    }
    @media print { #docval-preview, #docval-spacer { display: none; } }`;
  document.head.append(create("style", { textContent: style }));

  const title = create("span");
  const request = `pull request #${preview.number}`;
  title.append("Preview of ", preview.url ? link(request, preview.url) : request);
  if (preview.commit) title.append(` at commit ${preview.commit.slice(0, 12)}`);
  const items = create("div");
  items.append(title);
  if (preview.verdict) {
    const { verdict, report, failing } = preview;
    const place = failing ? "#failures-and-skips" : "";
    const item = report ? link(verdict, address(report) + place) : create("span", { textContent: verdict });
    item.classList.toggle("docval-failing", failing);
    items.append(item);
  }
  if (preview.list) items.append(link(`Changed pages (${preview.count})`, address(preview.list)));
  if (preview.list && preview.differing) {
    items.append(link(`Changed results (${preview.differing})`, `${address(preview.list)}#changed-results`));
  }

  // Collapsing lasts for the visit. A browser may forbid storage.
  const toggle = create("button", { type: "button" });
  const collapse = (collapsed) => {
    banner.classList.toggle("docval-collapsed", collapsed);
    toggle.textContent = collapsed ? `Preview #${preview.number}` : "\u2013";
    toggle.title = toggle.ariaLabel = `${collapsed ? "Expand" : "Collapse"} the preview banner`;
    toggle.ariaExpanded = !collapsed;
    try { sessionStorage.docvalCollapsed = collapsed; } catch {}
  };
  toggle.onclick = () => collapse(!banner.classList.contains("docval-collapsed"));
  try { collapse(sessionStorage.docvalCollapsed === "true"); } catch { collapse(false); }
  banner.replaceChildren(items, toggle);

  // Leave room for the banner under the page, and in each tall menu that scrolls by itself.
  document.body.append(create("div", { id: "docval-spacer" }));
  new ResizeObserver(() => {
    document.documentElement.style.setProperty("--docval-banner", `${banner.offsetHeight}px`);
    for (const element of document.querySelectorAll("div, nav, aside")) {
      if (element.closest("article") || element.offsetHeight < innerHeight / 2) continue;
      const scrolls = ["auto", "scroll"].includes(getComputedStyle(element).overflowY);
      if (scrolls && element.offsetHeight <= innerHeight) element.classList.add("docval-menu");
    }
  }).observe(banner);

  const [plain, marked] = preview.marked.find((pair) => pair.includes(page)) ?? [];
  if (!marked) return;

  // A theme's Copy button takes all the text of a block, so the removed code steps out for the click.
  addEventListener("click", (event) => {
    if (!event.target.closest("button")) return;
    for (const removed of document.querySelectorAll("pre .docval-removed")) {
      const content = [...removed.childNodes];
      removed.replaceChildren();
      setTimeout(() => removed.append(...content));
    }
  }, true);

  // Both views have the same blocks, so the number of one carries the reader's place across.
  const main = document.querySelector("[role=main], main") ?? document.body;
  const blocks = [...main.querySelectorAll("h1, h2, h3, h4, p, pre, dt, tr, img:not(del > img)")];
  const top = (element) => element.getBoundingClientRect().top;
  const otherAddress = address(page === plain ? marked : plain);
  const other = link(page === plain ? "Show changes" : "Hide changes", otherAddress);
  other.onclick = () => {
    const visible = (block) => block.offsetHeight && block.getBoundingClientRect().bottom > 0;
    const index = blocks.findIndex(visible);
    const place = scrollY > 0 && index >= 0 && `#docval-at=${index},${Math.round(top(blocks[index]))}`;
    other.href = otherAddress + (place || "");
  };

  const marks = [...document.querySelectorAll(".docval-added, .docval-removed")];
  // Marks that share a block, or touch, are one change.
  const blockOf = (mark) => mark.closest("p, pre, li, dt, td") ?? mark;
  const follows = (mark, last) => last && (last.nextSibling === mark || blockOf(last) === blockOf(mark));
  const stops = marks.filter((mark, index) => !follows(mark, marks[index - 1]));
  let current = -1;
  const next = link("Next change", "#");
  const position = create("span", { ariaLive: "polite" });
  next.onclick = (event) => {
    event?.preventDefault();
    current = (current + 1) % stops.length;
    stops[current].scrollIntoView({ block: "center", behavior: "instant" });
    position.textContent = `${current + 1} of ${stops.length}`;
  };
  items.append(other, ...(stops.length ? [next, position] : []));

  // By `load`, images have their size and the theme has done its own scrolling.
  addEventListener("load", () => {
    const [, index, offset] = location.hash.match(/^#docval-at=(\d+),(-?\d+)$/) ?? [];
    if (blocks[index]) {
      history.replaceState(null, "", location.pathname + location.search);
      scrollBy({ top: top(blocks[index]) - offset, behavior: "instant" });
      current = stops.findLastIndex((stop) => top(stop) < 0);
    } else if (stops.length && !location.hash && scrollY === 0) {
      next.onclick();
    }
  });
})();
