// What the other scripts share. Users' text is always set as text, and never as markup.
const byId = (id) => document.getElementById(id);
const { n_rows: total, columns, run, review } = JSON.parse(byId("row-data").textContent);
const keyed = (key) => columns.find((column) => column.key === key);
const textOf = (column, row) => column.texts[column.codes[row]] ?? "";
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const shorten = (text) => (text.length > 60 ? `${text.slice(0, 30)}…${text.slice(-29)}` : text);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// A browser may refuse storage, as it does in a sandboxed frame, or have none left.
function drawer(storage, name) {
  const key = `dataworth ${location.pathname} ${name}`;
  return {
    key,
    read() {
      try { return JSON.parse(window[storage].getItem(key)); } catch { return null; }
    },
    write(content) {
      try { window[storage].setItem(key, JSON.stringify(content)); return true; } catch { return false; }
    },
  };
}
