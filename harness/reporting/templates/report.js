const PAGE = 30;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { texts } = data;
const form = byId("filters");

// Text from engines and pages reaches the document only as text nodes, through this function.
function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const failureOf = (own) => own && { number: own[0], step: texts[own[1]], expected: texts[own[2]], seen: texts[own[3]] };

const results = [];
for (const [id, driver, about, covers, steps, chromeFails, excluded, own] of data.tasks) {
  const task = { id, steps, chromeFails, driver: texts[driver], about: texts[about], covers: texts[covers], excluded: texts[excluded] };
  own.forEach(([status, attempts, scripted, rank, failure, repeats], column) =>
    results.push({
      task, rank, repeats, column,
      engine: data.engines[column],
      status: texts[status],
      attempts: texts[attempts],
      scripted: texts[scripted],
      cause: rank ? texts[data.causes[column][rank - 1]] : "",
      failure: failureOf(failure),
    }),
  );
}
const place = ({ rank }) => rank || results.length + 1;
results.sort((one, other) => place(one) - place(other) || one.column - other.column);

const SHOW = new Map([
  ["failing", ({ status }) => status !== "pass"],
  ["confirmed", ({ repeats }) => repeats.length],
  ["scripted", ({ scripted }) => scripted],
  ["chrome", ({ task }) => task.chromeFails],
  ["excluded", ({ task }) => task.excluded],
  ["all", () => true],
]);

function searchable(result) {
  const { task, cause, failure } = result;
  return (result.searchable ??= [task.id, task.about, task.covers, cause, failure?.step, failure?.expected, failure?.seen]
    .join("\n")
    .toLowerCase());
}

function matching({ q, engine, driver, show, cause, covers }) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const shown = SHOW.get(show) ?? (({ status }) => status === show);
  return results.filter(
    (each) =>
      shown(each) &&
      (!engine || each.engine === engine) &&
      (!driver || each.task.driver === driver) &&
      (!cause || each.rank === Number(cause)) &&
      (!covers || each.task.covers.split(" ").includes(covers)) &&
      words.every((word) => searchable(each).includes(word)),
  );
}

function state(status) {
  const node = element("span", { className: "state" }, status);
  node.dataset.state = status;
  return node;
}

function withCopyButton(box) {
  const button = element("button", { type: "button", ariaLive: "polite" }, "Copy");
  button.onblur = () => (button.textContent = "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(box.firstChild.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(box.firstChild); // a page on plain HTTP has no clipboard
      button.textContent = "Selected";
    }
  };
  box.append(button);
  return box;
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
const command = (line) => withCopyButton(element("div", { className: "command" }, element("code", {}, line)));
const sentence = (text) => text && element("p", { className: "muted" }, text);

function outcome({ expected, seen }) {
  const entry = (name, text) => [element("dt", {}, name), element("dd", {}, element("pre", {}, text))];
  return element("dl", { className: "outcome" }, ...entry("Expected", expected), ...entry("Seen", seen));
}

function stepList({ task, failure }) {
  const labels = [failure?.number === 0 ? failure.step : "connect", ...task.steps.map((step) => texts[step])];
  const items = labels.map((label, number) => {
    const className = number === failure?.number ? "failed" : number > failure?.number ? "unreached" : "";
    const detail = className === "failed" ? [" ", state("stopped here"), outcome(failure)] : [];
    return element("li", { className }, element("code", {}, label), ...detail);
  });
  const beyond = failure?.number >= labels.length && outcome(failure);
  return element("ol", { className: "steps", start: 0 }, ...items, beyond);
}

function details(result) {
  const { task, engine, rank, cause, attempts, scripted, repeats } = result;
  const [id, name] = [quoted(task.id), quoted(engine)];
  const [run, remote] = [data.runs, data.remote].map((own) => own[data.engines.indexOf(engine)]);
  const repeated = repeats.flatMap(([attempt, status, removed, failure]) => [
    sentence(`Attempt ${attempt} first gave ${texts[status]} (${texts[removed]}), then passed on confirmation.`),
    failure && outcome(failureOf(failure)),
  ]);
  return element(
    "div",
    {},
    element("p", {}, task.about),
    sentence(`Attempts: ${attempts || "none"}.${cause && ` Cause ${rank}: ${cause}.`}`),
    sentence(task.excluded && `Left out of every denominator: ${task.excluded}.`),
    sentence(scripted && `Performed by injecting script: ${scripted}.`),
    stepList(result),
    ...repeated,
    command(remote ? `${remote} --task ${id}` : `hbench run --task ${id} --engines ${name} ${data.options}`),
    remote ? null : result.failure && command(`hbench explain ${quoted(run)} ${id} --engine ${name}`),
  );
}

function row(result) {
  const { task, engine, status, failure, scripted, repeats } = result;
  const tags = [
    task.chromeFails && engine !== "chrome" && "Chrome fails",
    task.excluded && "left out",
    scripted && "scripted",
    repeats.length && "confirmed",
  ];
  const title = element(
    "span",
    {},
    element("code", {}, task.id),
    ...tags.map((tag) => tag && element("span", { className: "tag" }, tag)),
    failure && element("span", { className: "note" }, `${failure.step.slice(0, 60)} → ${failure.seen.slice(0, 200)}`),
  );
  const summary = element("summary", {}, state(status), element("span", {}, engine), title);
  const node = element("details", { className: "task" }, summary);
  node.addEventListener("toggle", () => node.append(details(result)), { once: true });
  return node;
}

let found = [];

function showMore() {
  const list = byId("list");
  const rows = found.slice(list.childElementCount, list.childElementCount * 2 + PAGE).map(row);
  list.append(...rows);
  byId("more").hidden = list.childElementCount === found.length;
  return rows;
}

function refresh() {
  const filters = Object.fromEntries(new FormData(form));
  found = matching(filters);
  byId("list").replaceChildren();
  const rows = showMore();
  if (rows.length === 1) rows[0].open = true;
  const cause = filters.cause && ` blocked by cause ${filters.cause}${found.length ? `: ${found[0].cause}` : ""}`;
  const covers = filters.covers && ` for ${filters.covers}`;
  byId("count").textContent = `${found.length.toLocaleString("en")} result${found.length === 1 ? "" : "s"}${cause}${covers}`;
  return filters;
}

function setFilters(query) {
  const given = new URLSearchParams(query);
  for (const field of form.querySelectorAll("[name]")) {
    field.value = given.get(field.name) ?? "";
    if (field.selectedIndex === -1) field.selectedIndex = 0;
  }
}

// The address holds the filters, so that a view can be linked to.
function edited() {
  const query = new URLSearchParams(Object.entries(refresh()).filter(([, value]) => value));
  history.replaceState(null, "", `#tasks?${query}`);
}

function followAddress() {
  if (!location.hash.startsWith("#tasks?")) return false;
  setFilters(location.hash.slice("#tasks?".length));
  refresh();
  byId("tasks").scrollIntoView();
  byId("count").focus({ preventScroll: true });
  return true;
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  if (target.name === "engine") form.elements.cause.value = ""; // each engine ranks its own causes
  edited();
});
byId("clear").onclick = () => (setFilters(""), edited());
byId("more").onclick = () => showMore()[0].firstChild.focus();
addEventListener("hashchange", followAddress);
addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && followAddress());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  form.elements.q.focus();
});
for (const button of document.querySelectorAll(".fold")) {
  const members = button.closest("tbody").nextElementSibling;
  button.onclick = () => (button.ariaExpanded = String(!members.toggleAttribute("hidden")));
}
document.querySelectorAll(".command").forEach(withCopyButton);
if (!followAddress()) refresh();
performance.mark("usable");
