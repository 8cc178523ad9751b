"use strict";
// Everything from the report enters the page as a text node, never as markup.
const report = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const VERDICTS = {
  0: "passed", 1: "failed", 2: "is misconfigured", 3: "could not run", 5: "ran no test",
  130: "was interrupted",
};
const tests = [...report.collection_errors, ...report.tests, ...report.skipped_files];
const statusOf = (test) => (test.flaky ? "flaky" : test.outcome);
const hasFailed = (test) => test.outcome === "failed" || test.outcome === "error";
const seconds = (value) => (value < 1 ? `${(value * 1000).toFixed(1)} ms` : `${value.toFixed(2)} s`);
const slowestFirst = (list) => [...list].sort((a, b) => b.duration - a.duration);
const place = (entry) => (entry.line ? `${entry.path}:${entry.line}` : entry.path ?? "");

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== undefined && child !== ""));
  return node;
}

function section(id, title, ...children) {
  const node = element("section", "", element("h2", "", title), ...children);
  node.id = id;
  main.append(node);
}

// Shows `size` entries at a time, so that the page stays quick with any number.
function paged(container, entries, draw, size) {
  let shown = 0;
  const more = element("button");
  more.onclick = () => {
    container.append(...entries.slice(shown, (shown += size)).map(draw));
    more.hidden = shown >= entries.length;
    more.textContent = `Show more (${entries.length - shown} left)`;
  };
  more.onclick();
  return more;
}

function table(headings, entries, cells, size = 15) {
  const body = element("tbody");
  const head = element("tr", "", ...headings.map((heading) => element("th", "", heading)));
  const more = paged(body, entries, (entry) => element("tr", "", ...cells(entry)), size);
  return element("div", "", element("table", "", element("thead", "", head), body), more);
}

const cell = (text) => element("td", "", text);
const code = (...children) => element("td", "code", ...children);

function evidenceOf(test, ...heading) {
  const node = element("details", statusOf(test), element("summary", "", ...heading));
  for (const text of [test.details || test.message, test.output]) {
    if (text) node.append(element("pre", "", text.trimEnd()));
  }
  return node;
}

function drawHeader() {
  const counts = new Map();
  for (const test of tests) counts.set(statusOf(test), (counts.get(statusOf(test)) ?? 0) + 1);
  const verdict = VERDICTS[report.exit_code];
  const shard = report.shard ? ` shard ${report.shard.index}/${report.shard.count}` : "";
  document.title = `${report.lane}${shard} ${verdict}`;
  const facts = [
    seconds(report.duration), `network ${report.network}`, `exit code ${report.exit_code}`,
    report.hash_seed && `PYTHONHASHSEED=${report.hash_seed}`,
    report.commit && `commit ${report.commit}`, new Date(report.started * 1000).toLocaleString(),
  ];
  main.append(element("header", report.exit_code ? "failed" : "passed",
    element("h1", "", `${report.lane}${shard} `, element("span", "", verdict)),
    element("p", "counts", ...[...counts].map(([name, n]) => element("span", `tone ${name}`, `${n} ${name}`))),
    element("p", "dim", facts.filter(Boolean).join(" · ")),
    ...report.problems.map((text) => element("pre", "tone failed", text)),
    ...report.notes.map((text) => element("p", "dim", text))));
}

function drawFailures() {
  const failures = [...tests.filter(hasFailed), ...tests.filter((test) => test.flaky)];
  if (!failures.length) return;
  const list = element("div");
  const more = paged(list, failures, (test) => {
    const rate = test.runs > 1 ? ` (failed ${test.failures} of ${test.runs} runs)` : "";
    const node = evidenceOf(test, element("b", "tone", statusOf(test)), " ",
      element("span", "code", test.nodeid), element("span", "dim", `${rate} ${test.message ?? ""}`));
    node.open = hasFailed(test) && failures.indexOf(test) < 3;
    return node;
  }, 25);
  section("failures", "Failures", list, more);
}

function drawTimeline() {
  const rows = new Map();
  const add = (name, bar) => (rows.get(name) ?? rows.set(name, []).get(name)).push(bar);
  for (const service of report.services) {
    const stop = service.stop ?? report.duration, ready = service.ready ?? stop;
    add(service.name, { start: service.start, end: ready, tone: "skipped", label: "starting" });
    add(service.name, { start: ready, end: stop, tone: "service", label: `ready; log: ${service.log}` });
  }
  for (const test of report.tests) {
    const start = test.start ?? 0;
    const tone = hasFailed(test) ? "failed" : test.flaky ? "flaky" : test.outcome === "passed" ? "passed" : "skipped";
    add(test.worker, { start, end: start + test.duration, tone, label: test.nodeid });
  }
  if (!rows.size) return;
  const names = [...rows.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const canvases = names.map(() => element("canvas"));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => element("span", "", seconds(part * report.duration)));
  section("timeline", "Timeline",
    ...names.map((name, i) => element("div", "row", element("span", "code", name), canvases[i])),
    element("div", "row", element("span"), element("div", "axis dim", ...ticks)));
  const paint = () => names.forEach((name, i) => paintRow(canvases[i], rows.get(name)));
  paint();
  addEventListener("resize", paint);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
}

function paintRow(canvas, bars) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = 1;
  const pen = canvas.getContext("2d"), scale = canvas.width / (report.duration || 1);
  for (const tone of ["skipped", "service", "passed", "flaky", "failed"]) {  // failures on top
    pen.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${tone}`);
    for (const bar of bars) {
      const width = Math.max((bar.end - bar.start) * scale - 1, tone === "failed" ? 3 : 1);
      if (bar.tone === tone) pen.fillRect(bar.start * scale, 0, width, 1);
    }
  }
  canvas.onmousemove = (event) => {
    const time = (event.offsetX / canvas.clientWidth) * report.duration, slack = 2 / scale;
    const bar = bars.find((each) => each.start - slack <= time && time <= each.end + slack);
    canvas.title = bar ? `${bar.label} (${seconds(bar.end - bar.start)})` : "";
  };
}

function drawTables() {
  const timed = (test) => [cell(seconds(test.duration)), code(test.nodeid), code(place(test))];
  const slowest = slowestFirst(report.tests);
  const tooLong = slowest.filter((t) => t.duration >= report.slow_threshold && !t.long && !t.inference);
  const tables = [
    ["refused", "Refused requests", ["Request", "Test", "What to do"], report.refused,
      (r) => [code(`${r.method} ${r.url}`), code(r.nodeid), element("td", "wide", r.hint)]],
    ["long", `Tests that belong in the long lane (${report.slow_threshold} s or more)`,
      ["Time", "Test", "Place"], report.lane === "external_probe" ? [] : tooLong, timed],
    ["slowest", "Slowest tests", ["Time", "Test", "Place"], slowest, timed, 5],
    ["fixtures", "Slow fixtures", ["Time", "Step", "Fixture", "Place"],
      report.slow.filter((step) => step.kind !== "test"),
      (s) => [cell(seconds(s.duration)), cell(s.kind), code(s.name), code(place(s))]],
    ["evidence", "Evidence", ["Name", "Path", "SHA-256"], report.evidence,
      (e) => [cell(e.name), code(e.path), code(e.sha256)]],
  ];
  for (const [id, title, headings, entries, cells, size] of tables) {
    if (entries.length) section(id, title, table(headings, entries, cells, size));
  }
}

function drawSearch() {
  const search = element("input"), results = element("div"), count = element("span", "dim");
  Object.assign(search, { type: "search", placeholder: "Search names, messages and output", ariaLabel: "Search" });
  const statuses = ["any outcome", ...new Set(tests.map(statusOf))];
  const filter = element("select", "", ...statuses.map((status) => element("option", "", status)));
  filter.ariaLabel = "Outcome";
  let texts;
  search.oninput = filter.onchange = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= tests.map((t) => [t.nodeid, t.message, t.details, t.output].join(" ").toLowerCase());
    const found = tests.filter((test, i) =>
      (!filter.selectedIndex || statusOf(test) === filter.value) && words.every((word) => texts[i].includes(word)));
    count.textContent = `${found.length} of ${tests.length}`;
    results.replaceChildren(table(["Outcome", "Test", "Time", "Worker"], found, (test) => [
      element("td", `tone ${statusOf(test)}`, statusOf(test), test.runs > 1 ? ` ${test.failures ?? 0}/${test.runs}` : ""),
      code(test.message || test.details || test.output ? evidenceOf(test, test.nodeid) : test.nodeid),
      cell(seconds(test.duration)), cell(test.worker ?? ""),
    ], 100));
  };
  search.oninput();
  section("tests", "All tests", search, filter, count, results);
}

drawHeader();
drawFailures();
drawTimeline();
drawTables();
drawSearch();
