// The row table. Only one page of rows is ever in the document.
const PAGE = 20;
const table = byId("row-table");
const shown = columns.filter((column) => !column.hidden);
const allRows = Array.from({ length: total }, (_, row) => row);
// `sort` is a column's place and a sign, and `filters` has settings by their columns' places.
const fresh = () => ({ run, search: "", filters: {}, sort: null, start: 0 });
const kept = drawer("sessionStorage", "rows");
let state = kept.read()?.run === run ? kept.read() : fresh();
let order, matches;

function sort() {
  order = allRows;
  for (const column of shown) column.heading.removeAttribute("aria-sort");
  if (!state.sort) return;
  const [place, sign] = state.sort, { codes, ranks = codes, heading } = columns[place];
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  // Missing cells go last in both directions.
  order = [...allRows].sort((a, b) => (codes[a] < 0) - (codes[b] < 0) || sign * (ranks[a] - ranks[b]));
}

function filter() {
  const partial = [], settings = Object.entries(state.filters).filter(([, setting]) => setting.some(Boolean));
  matches = order;
  for (const [place, setting] of settings) {
    matches = FILTERS[columns[place].filter].apply(matches, columns[place], setting, partial);
  }
  matches = search(matches, state.search, columns.filter((column) => !column.unsearched), partial);
  byId("row-partial").textContent = partial.map((term) => `“${term}” is found only as part of a word.`).join(" ");
  byId("row-clear").disabled = !settings.length && !state.search && !state.sort;
  turnTo(state.start < matches.length ? state.start : 0);
}

function turnTo(start) {
  const end = Math.min(start + PAGE, matches.length);
  state.start = start;
  kept.write(state);
  table.tBodies[0].replaceChildren();
  for (const row of matches.slice(start, end)) drawRow(add(table.tBodies[0], "tr"), row);
  const [from, to, of] = [start + 1, end, matches.length].map((n) => n.toLocaleString("en"));
  byId("row-count").textContent = end ? `Rows ${from} to ${to} of ${of}` : "No rows match";
  byId("row-previous").disabled = start === 0;
  byId("row-next").disabled = end === matches.length;
  // One stop for the Tab key leads to the first row.
  if (review && end) table.tBodies[0].rows[0].tabIndex = 0;
}

function addCell(line, tag, column) {
  const traits = { num: column.numeric, input: column.input, prose: column.prose, [column.key]: column.key };
  return add(line, tag, { className: Object.keys(traits).filter((name) => traits[name]).join(" ") });
}

function drawRow(line, row) {
  if (review) line.className = textOf(keyed("flag"), row);
  for (const column of shown) {
    const cell = addCell(line, "td", column), text = textOf(column, row);
    if (column.key === "verdict") addMarking(cell, row);
    else if (column.images?.[row]) add(cell, "img", { src: column.images[row], alt: text, title: text, className: "thumbnail" });
    else add(cell, "div", { textContent: text, title: text, dir: column.numeric ? "ltr" : "auto" });
  }
}

// Moves the keyboard's focus to the next row or the one before, on whichever page that is.
function step(line, by) {
  const place = state.start + line.sectionRowIndex + by;
  if (place < 0 || place >= matches.length) return line.focus();
  if (place - (place % PAGE) !== state.start) turnTo(place - (place % PAGE));
  table.tBodies[0].rows[place % PAGE].focus();
}

function change(part) {
  state = { ...state, start: 0, ...part };
  if ("sort" in part) sort();
  filter();
}

// The controls and the rows both follow from the state, so they cannot disagree.
function restore(next) {
  state = next;
  byId("row-search").value = state.search;
  columns.forEach((column, place) => column.filter && showFilter(column, state.filters[place]));
  sort();
  filter();
}

// A link elsewhere on the page names the rows that it is about: {"provider": "elm"}.
function showRows(wanted) {
  const next = fresh();
  for (const [key, text] of Object.entries(wanted)) {
    const column = keyed(key), code = column.texts.indexOf(text);
    // Of too many rows, the table may lack these.
    if (column.filter === "menu" && code < 0) next.search = `"${text}"`;
    else next.filters[columns.indexOf(column)] = [column.filter === "menu" ? String(code) : text];
  }
  if (keyed("chance")) next.sort = [columns.indexOf(keyed("chance")), -1];
  restore(next);
}

const headings = add(table.tHead, "tr");
columns.forEach((column, place) => {
  if (column.filter) addFilter(column, (setting) => change({ filters: { ...state.filters, [place]: setting } }));
  if (column.hidden) return;
  column.heading = addCell(headings, "th", column);
  add(column.heading, "button", { textContent: shorten(column.name), title: column.name });
  column.heading.onclick = () => {
    const first = column.highest_first ? -1 : 1;
    change({ sort: [place, state.sort?.[0] === place ? -state.sort[1] : first] });
  };
});
// The verdicts stay in view beside the ids.
new ResizeObserver(() => table.style.setProperty("--id-width", `${headings.cells[0].getBoundingClientRect().width}px`)).observe(headings.cells[0]);
byId("row-search").oninput = ({ target }) => change({ search: target.value });
byId("row-clear").onclick = () => restore(fresh());
byId("row-previous").onclick = () => turnTo(state.start - PAGE);
byId("row-next").onclick = () => turnTo(state.start + PAGE);
for (const link of document.querySelectorAll("[data-rows]")) link.onclick = () => showRows(JSON.parse(link.dataset.rows));
restore(state);
