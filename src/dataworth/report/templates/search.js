// A search looks for whole words, so that "male" does not find "female".
const fold = (text) => text.normalize("NFC").toLowerCase().replaceAll("−", "-");
const folded = (column) => (column.folded ??= column.texts.map(fold));
// These scripts put no spaces between words.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

// Punctuation may stand around a word, but not join it to more: "40" is no word of "0.40".
function wholeWord(term) {
  const literal = term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  if (UNSPACED.test(term)) return new RegExp(literal, "u");
  const before = String.raw`(?<![\p{L}\p{M}\p{N}][-._@/:]?)`;
  return new RegExp(String.raw`${before}${literal}(?![-._@/:]?[\p{L}\p{M}\p{N}])`, "u");
}

// Among categories, one that is the term rules out those that only hold it: "Hispanic" is not "Not Hispanic".
function wholeHits(column, term) {
  const texts = folded(column), word = wholeWord(term);
  if (column.numeric) return texts.map((text) => text === term || text === `+${term}`);
  if (!column.prose && texts.includes(term)) return texts.map((text) => text === term);
  return texts.map((text) => text.includes(term) && word.test(text));
}

// Words, and phrases in quotes. What is a whole cell is one phrase without them.
function termsOf(query, among) {
  const whole = fold(query.trim());
  if (whole && among.some((column) => !column.prose && folded(column).includes(whole))) return [{ term: whole }];
  return [...whole.matchAll(/["“”]([^"“”]+)["“”]|\S+/g)].map(([word, phrase]) => ({ term: phrase ?? word, quoted: Boolean(phrase) }));
}

// The rows that hold every term. An unquoted term that is nowhere whole may be part of a word, and is listed in `partial`.
function search(rows, query, among, partial) {
  for (const { term, quoted } of termsOf(query, among)) {
    const withHits = (find) => among.map((column) => [column.codes, find(column)]).filter(([, hits]) => hits.includes(true));
    let found = withHits((column) => wholeHits(column, term));
    if (!found.length && !quoted) {
      found = withHits((column) => folded(column).map((text) => text.includes(term)));
      if (found.length) partial.push(term);
    }
    rows = rows.filter((row) => found.some(([codes, hits]) => hits[codes[row]]));
  }
  return rows;
}
