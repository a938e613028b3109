// A filter's setting is a list of texts, one for each of its controls, and "" where one is unset.
const MISSING = -1;

// The figure as the table shows it. ">99%" is a little over 99.
function figure(text) {
  const nudge = { ">": 0.5, "<": -0.5 }[text[0]] ?? 0;
  return parseFloat(text.replace("−", "-").replace(/[<>,%]/g, "")) + nudge;
}

const passing = (rows, { codes }, hits) => rows.filter((row) => hits[codes[row]]);

function range(type, read) {
  return {
    controls: (box, column) => ["from", "to"].map((end) => add(box, "input", { type, step: "any", placeholder: end, ariaLabel: `${column.name}, ${end}` })),
    apply(rows, column, [from, to]) {
      column.figures ??= column.texts.map(read);
      const [low, high] = type === "number" ? [Number(from), Number(to)] : [from, to];
      return passing(rows, column, column.figures.map((one) => (!from || one >= low) && (!to || one <= high)));
    },
  };
}

const FILTERS = {
  menu: {
    controls(box, column) {
      const menu = add(box, "select", { ariaLabel: column.name });
      menu.append(new Option("all", ""), ...column.texts.map((text, code) => new Option(shorten(text), code)));
      if (column.missing || column.codes.includes(MISSING)) menu.add(new Option(column.missing ?? "(missing)", MISSING));
      return [menu];
    },
    apply: (rows, { codes }, [code]) => rows.filter((row) => codes[row] === Number(code)),
  },
  words: {
    controls: (box, column) => [add(box, "input", { type: "search", placeholder: "holds", ariaLabel: column.name })],
    apply: (rows, column, [query], partial) => search(rows, query, [column], partial),
  },
  numbers: range("number", figure),
  dates: range("date", (text) => text.slice(0, 10)),
};

function addFilter(column, changed) {
  const field = add(byId(column.main ? "row-filters" : "row-more-filters"), "div", { className: "field" });
  add(field, "span", { textContent: shorten(column.name), title: column.name });
  column.controls = FILTERS[column.filter].controls(add(field, "div"), column);
  for (const control of column.controls) {
    // The page restores its own state. The browser would restore the controls alone.
    control.autocomplete = "off";
    control.oninput = () => changed(column.controls.map(({ value }) => value));
  }
}

function showFilter(column, setting = []) {
  column.controls.forEach((control, place) => { control.value = setting[place] ?? ""; });
  if (!column.main && setting.some(Boolean)) byId("row-more-filters").parentNode.open = true;
}
