// A review is the lines that its file had when the run read it, and the marks made here since.
// A mark is a line too. One with no verdict takes a line out of the file.
const VERDICTS = ["right", "replace", "drop"];
const ids = keyed("id");
const identity = (line) => `${line.fingerprint} ${line.row_id}`;
const decision = (line) => (line?.verdict ? `${line.verdict} ${line.new_label}` : "");
const inForce = new Map(review.lines.filter((line) => line.status === "applied").map((line) => [line.row_id, line]));
const inFile = new Map(review.lines.map((line) => [identity(line), line]));
const storedMarks = drawer("localStorage", `marks on ${review.target}`);
const verdicts = { name: "Verdict", key: "verdict", texts: VERDICTS, missing: "(none)", filter: "menu", main: true, unsearched: true };
let marks = new Map(), marksAreKept = true, rowsById;

function rowWithId(id) {
  rowsById ??= new Map(ids.codes.map((code, row) => [ids.texts[code], row]));
  return rowsById.get(id);
}

// The row as its provider delivered it. If the review has replaced its label, only the file knows that.
function delivered(row) {
  const row_id = textOf(ids, row);
  const { label, fingerprint } = inForce.get(row_id) ?? { label: textOf(review.labels, row), fingerprint: review.fingerprints[row] };
  return { row_id, label, fingerprint };
}

const lineOf = (row) => marks.get(identity(delivered(row))) ?? inForce.get(textOf(ids, row));

// Without ids, rows are known by their numbers, which shift from run to run.
function renumbered(mark) {
  const row = rowWithId(mark.row_id);
  if (review.has_ids || (row !== undefined && delivered(row).fingerprint === mark.fingerprint)) return mark;
  const moved = [...inForce.values()].find((line) => line.fingerprint === mark.fingerprint);
  const found = review.fingerprints.indexOf(mark.fingerprint);
  return { ...mark, row_id: moved?.row_id ?? (found < 0 ? mark.row_id : textOf(ids, found)) };
}

// A mark remembers the file's decision when it was made (`over`), and its own when it was last `saved`.
const isSaved = (mark) => decision(mark) === (mark.saved ?? mark.over);

// It has done its work once a later run's file agrees with it, or has changed since it was saved.
function isPending(mark) {
  const now = decision(inFile.get(identity(mark)));
  return mark.run === run || (now !== decision(mark) && !(isSaved(mark) && now !== mark.over));
}

function setMarks(list) {
  marks = new Map(list.map((mark) => [identity(mark), mark]));
  verdicts.codes = new Int8Array(total).fill(MISSING);
  for (const { row_id } of [...inForce.values(), ...list]) {
    const row = rowWithId(row_id);
    if (row !== undefined) verdicts.codes[row] = VERDICTS.indexOf(lineOf(row)?.verdict);
  }
}

function keepMarks(list) {
  setMarks(list);
  marksAreKept = storedMarks.write(list);
}

const readMarks = () => (storedMarks.read() ?? []).map(renumbered).filter(isPending);

function mark(row, verdict, new_label = "") {
  const about = delivered(row), over = decision(inFile.get(identity(about)));
  const before = marks.get(identity(about)), others = [...marks.values()].filter((other) => other !== before);
  const made = { ...about, verdict, new_label, run, over, saved: before?.saved };
  keepMarks(decision(made) === over && made.saved === undefined ? others : [...others, made]);
}

// The label that the row should have. To give it the one that it came with is to call that right.
function markLabel(row, label) {
  const was = delivered(row).label;
  const same = review.classes ? label === was : Math.abs(label - was) <= review.rounding * Math.max(Math.abs(label), Math.abs(was));
  mark(row, same ? "right" : "replace", same ? "" : label);
}

// The file's lines keep their order, their notes and any columns of the user's own.
function reviewLines() {
  const left = new Map(marks);
  const lapsedAndMarked = new Set([...marks.values()].filter((one) => one.verdict && review.has_ids).map((one) => one.row_id));
  const lines = review.lines.flatMap((line) => {
    const made = left.get(identity(line));
    left.delete(identity(line));
    if (made) return [{ ...line, verdict: made.verdict, new_label: made.new_label }];
    return line.status !== "applied" && lapsedAndMarked.has(line.row_id) ? [] : [line];
  });
  const added = [...left.values()].map((one) => Object.fromEntries(review.header.map((name) => [name, review.columns.includes(name) ? one[name] : ""])));
  return [...lines, ...added].filter((line) => line.verdict);
}

function reviewFile() {
  const [formula, number] = [new RegExp(`^(?:${review.formula})`), new RegExp(`^(?:${review.number})$`)];
  const safe = (text) => (formula.test(text) && !number.test(text) ? `'${text}` : text);
  // Semicolons and tabs are quoted too, since a spreadsheet may split at them.
  const quoted = (text) => (/[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const grid = [review.header, ...reviewLines().map((line) => review.header.map((name) => line[name] ?? ""))];
  const text = grid.map((cells) => `${cells.map((cell) => quoted(safe(cell))).join(",")}\r\n`).join("");
  // The byte order mark makes Excel read UTF-8.
  return new Blob(["\ufeff", text], { type: "text/csv" });
}

keepMarks(readMarks());
columns.splice(columns.indexOf(keyed("chance")) + 1, 0, verdicts);
