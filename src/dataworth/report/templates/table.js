"use strict";
// Only one page of rows is ever in the document, and cells are set as text, never as markup.
(() => {
  const PAGE = 20;
  const byId = (id) => document.getElementById(id);
  const { n_rows: total, columns } = JSON.parse(byId("row-data").textContent);
  const table = byId("row-table");
  const menus = new Map();
  let order = Array.from({ length: total }, (_, row) => row);
  let matches = order;
  let start = 0;

  function add(parent, tag, text = "") {
    const element = parent.appendChild(document.createElement(tag));
    element.textContent = text;
    return element;
  }

  function addCell(line, tag, column, text) {
    const cell = add(line, tag, text);
    cell.classList.toggle("num", column.numeric);
    cell.classList.toggle("input", Boolean(column.input));
    return cell;
  }

  function draw() {
    const end = Math.min(start + PAGE, matches.length);
    table.tBodies[0].replaceChildren();
    for (const row of matches.slice(start, end)) {
      const line = add(table.tBodies[0], "tr");
      for (const column of columns) {
        const text = column.texts[column.codes[row]] ?? "";
        addCell(line, "td", column, text).title = text;
      }
    }
    const [from, to, of] = [start + 1, end, matches.length].map((n) => n.toLocaleString("en"));
    byId("row-count").textContent = end ? `Rows ${from} to ${to} of ${of}` : "No rows match";
    byId("row-previous").disabled = start === 0;
    byId("row-next").disabled = end === matches.length;
  }

  const fold = (text) => text.toLowerCase().replace("−", "-");

  function rowsHolding(word) {
    const found = new Uint8Array(total);
    for (const column of columns) {
      column.folded ??= column.texts.map(fold);
      const hits = column.folded.map((text) => text.includes(word));
      if (!hits.includes(true)) continue;
      for (let row = 0; row < total; row++) if (hits[column.codes[row]]) found[row] = 1;
    }
    return found;
  }

  function filter() {
    matches = order;
    for (const [column, menu] of menus) {
      const code = menu.selectedIndex - 1;
      if (code >= 0) matches = matches.filter((row) => column.codes[row] === code);
    }
    for (const word of byId("row-search").value.split(/\s+/).filter(Boolean)) {
      const found = rowsHolding(fold(word));
      matches = matches.filter((row) => found[row]);
    }
    start = 0;
    draw();
  }

  function sort({ codes }, heading) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // Missing cells go last in both directions.
    order.sort((a, b) => (codes[a] < 0) - (codes[b] < 0) || sign * (codes[a] - codes[b]));
    filter();
  }

  const headings = add(table.tHead, "tr");
  for (const column of columns) {
    const heading = addCell(headings, "th", column);
    add(heading, "button", column.name);
    heading.onclick = () => sort(column, heading);
    if (!column.menu) continue;
    const menu = add(byId("row-controls"), "select");
    menu.setAttribute("aria-label", column.name);
    for (const text of [`${column.name}: all`, ...column.texts]) add(menu, "option", text);
    menu.onchange = filter;
    menus.set(column, menu);
  }
  byId("row-search").oninput = filter;
  byId("row-previous").onclick = () => { start -= PAGE; draw(); };
  byId("row-next").onclick = () => { start += PAGE; draw(); };
  filter();
})();
