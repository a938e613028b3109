// The controls with which a person gives verdicts, and saves them.
const MOVES = { j: 1, arrowdown: 1, k: -1, arrowup: -1 };
const labelNow = (row) => textOf(review.labels, row);

function markSuggested(row) {
  const suggested = textOf(keyed("suggested"), row), was = delivered(row).label;
  markLabel(row, suggested === was && review.classes ? review.classes.find((one) => one !== was) : suggested);
}

// A label that the review has replaced is right as it now stands, so it stays replaced.
const ACTIONS = {
  right: (row) => markLabel(row, labelNow(row)),
  replace: markSuggested,
  drop: (row) => mark(row, "drop"),
  unmark: (row) => mark(row, ""),
};
const KEYS = { r: ACTIONS.right, s: ACTIONS.replace, d: ACTIONS.drop, u: ACTIONS.unmark };

function addMarking(cell, row) {
  const line = cell.parentNode;
  addButtons(cell, row);
  Object.assign(line, { tabIndex: -1, onkeydown: (event) => press(event, line, row) });
  // Not as the mouse goes down, when the panel could come between it and its button.
  line.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && select(line, row));
  line.addEventListener("click", () => select(line, row));
}

function addButtons(cell, row) {
  const buttons = add(cell, "div", { className: "marks", role: "group", ariaLabel: `Verdict on row ${textOf(ids, row)}` });
  for (const verdict of VERDICTS) {
    const button = add(buttons, "button", { textContent: verdict[0].toUpperCase() + verdict.slice(1), className: verdict });
    button.onclick = () => {
      ACTIONS[lineOf(row)?.verdict === verdict ? "unmark" : verdict](row);
      showVerdicts();
    };
  }
  showVerdict(Object.assign(cell, { row }));
}

// The inputs are what a label is judged by, and most are off the screen. On a phone, so are the buttons.
function select(line, row) {
  const panel = line.closest(".scroll").nextElementSibling.querySelector(".selected");
  panel.replaceChildren();
  const list = add(panel, "dl", { ariaLabel: "The selected row" });
  for (const column of [ids, keyed("label"), ...columns.filter((one) => one.input)]) {
    const pair = add(list, "div");
    add(pair, "dt", { textContent: shorten(column.name) });
    add(pair, "dd", { textContent: textOf(column, row) || "–", dir: "auto" });
  }
  addButtons(add(panel, "div", { className: "verdict" }), row);
}

function showVerdict(cell) {
  const line = lineOf(cell.row);
  for (const button of cell.querySelectorAll("button")) button.ariaPressed = button.className === line?.verdict;
  const chooser = cell.querySelector(".chooser");
  // It stays put until it is left: what is typed may pass the old label on its way.
  if (chooser?.matches(":focus-within")) return;
  if (line?.verdict !== "replace") return chooser?.remove();
  (chooser ?? addChooser(cell)).lastChild.value = line.new_label;
}

function addChooser(cell) {
  const chooser = add(cell, "label", { className: "chooser", textContent: "with", title: `Delivered as ${delivered(cell.row).label}` });
  const control = review.classes ? add(chooser, "select") : add(chooser, "input", { type: "number", step: "any" });
  for (const label of review.classes ?? []) control.add(new Option(shorten(label), label));
  Object.assign(control, { ariaLabel: `New label of row ${textOf(ids, cell.row)}`, autocomplete: "off" });
  control.oninput = () => {
    if (control.value !== "") markLabel(cell.row, control.value);
    showProgress();
  };
  control.onblur = () => setTimeout(showVerdicts);
  return chooser;
}

function press(event, line, row) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest(".chooser")) {
    if (key !== "enter") return;
    advance(line, 1);
  } else if (Object.hasOwn(MOVES, key)) {
    advance(line, MOVES[key]);
  } else if (key === "l") {
    if (lineOf(row)?.verdict !== "replace") markSuggested(row);
    showVerdicts();
    const control = line.querySelector(".chooser")?.lastChild;
    control?.focus();
    control?.select?.();
  } else if (Object.hasOwn(KEYS, key)) {
    KEYS[key](row);
    showVerdicts();
    advance(line, key === "u" ? 0 : 1);
  } else return;
  event.preventDefault();
}

function advance(line, by) {
  if (line.closest("#row-table")) step(line, by);
  else (line.parentNode.rows[line.sectionRowIndex + by] ?? line).focus();
}

function showVerdicts() {
  for (const cell of document.querySelectorAll(".verdict:has(.marks)")) showVerdict(cell);
  showProgress();
}

// A file that was saved from an earlier run's page lacks what the review has gained since.
const countUnsaved = () => [...marks.values()].filter((one) => one.run !== run || !isSaved(one)).length;

function showProgress() {
  const unsaved = countUnsaved(), all = reviewLines().length;
  const saved = marks.size ? `All are saved. Put the file at ${review.path}${review.is_set ? "" : ", set cleaning.review to that path,"} and run again.` : "";
  const risk = marksAreKept ? "" : " This browser will not keep them, so save before you leave.";
  for (const bar of document.querySelectorAll(".review-bar")) {
    bar.classList.toggle("active", marks.size > 0);
    bar.querySelector("span").textContent = `${counted(all, "verdict")}. ${unsaved ? `${counted(unsaved, "change")} not saved yet.${risk}` : saved}`;
    bar.querySelector(".save").disabled = !all && !marks.size;
    bar.querySelector(".discard").hidden = !marks.size;
  }
}

function save() {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(reviewFile()), download: review.name });
  link.click();
  keepMarks([...marks.values()].map((one) => ({ ...one, run, over: decision(inFile.get(identity(one))), saved: decision(one) })));
  showProgress();
}

function discard() {
  if (!confirm(`Discard ${counted(marks.size, "mark")} made in this browser? No file is changed.`)) return;
  keepMarks([]);
  showVerdicts();
}

for (const button of document.querySelectorAll(".review-bar .save")) button.onclick = save;
for (const button of document.querySelectorAll(".review-bar .discard")) button.onclick = discard;
for (const cell of document.querySelectorAll("td[data-row-id]")) addMarking(cell, rowWithId(JSON.parse(cell.dataset.rowId)));
// The same page may be open in another tab, or have waited in the browser's history.
for (const name of ["storage", "pageshow"]) {
  addEventListener(name, () => {
    if (marksAreKept) setMarks(readMarks());
    showVerdicts();
  });
}
addEventListener("beforeunload", (event) => {
  if (!marksAreKept && countUnsaved()) event.preventDefault();
});
showProgress();
