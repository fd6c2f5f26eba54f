// Fills in the banner of a preview, and steps through a page's highlighted changes.
(() => {
  const preview = FACTS;
  const banner = document.getElementById("docval-preview");
  if (!banner) return;
  const { root, page } = banner.dataset;
  const address = (path) => `./${root}${path.split("/").map(encodeURIComponent).join("/")}`;
  const link = (text, href) =>
    Object.assign(document.createElement("a"), { textContent: text, href });

  const style = document.createElement("style");
  style.textContent = `
    body { padding-bottom: 3em; }
    #docval-preview a { color: inherit; text-decoration: underline; }
    .docval-added { background: #2ea04355; text-decoration: underline #2ea043; }
    .docval-added > :is(img, svg, object, video, iframe) { outline: 4px solid #2ea043; }
    .docval-removed { background: #f8514955; text-decoration: line-through; white-space: pre-wrap; }
    .docval-lines { display: block; }
    @media print { #docval-preview { display: none; } }`;
  document.head.append(style);

  const request = `pull request #${preview.number}`;
  banner.replaceChildren("Preview of ", preview.url ? link(request, preview.url) : request);
  if (preview.commit) banner.append(` at commit ${preview.commit.slice(0, 12)}`);
  if (preview.list) banner.append(" \u00b7 ", link(`Changed pages (${preview.count})`, address(preview.list)));

  const [plain, marked] = preview.marked.find((pair) => pair.includes(page)) ?? [];
  if (page === plain) banner.append(" \u00b7 ", link("Show changes", address(marked)));
  if (page !== marked) return;

  const marks = [...document.querySelectorAll(".docval-added, .docval-removed")];
  const stops = [...new Set(marks.map((mark) => mark.closest("p, pre, li, dt, td") ?? mark))];
  let current = -1;
  const next = link("Next change", "#");
  next.onclick = (event) => {
    event?.preventDefault();
    current = (current + 1) % stops.length;
    stops[current]?.scrollIntoView({ block: "center" });
  };
  banner.append(" \u00b7 ", next, " \u00b7 ", link("Hide changes", address(plain)));
  if (!location.hash) next.onclick();
})();
