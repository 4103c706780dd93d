// The search page. search.py and formulas.py write its data, and Sphinx supplies the stemmer.
{
  const { make } = window.book;
  const formulas = window.searchFormulas;
  const MOST_HITS = 40;
  const DEFINITION = 100;
  const SNIPPET_LENGTH = 320;
  const WORD = /([\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:['’]s\b)?)/u;
  const SKIPPED = new Set([...window.stopwords, "an", "do", "does", "how", "i", "what", "why"]);
  const stemmer = new window.Stemmer();

  /** One form for Itô's and ito, Øksendal and oksendal, normalising and normalized. */
  const stem = (word) => {
    const plain = word
      .normalize("NFKD")
      .toLowerCase()
      .replace(/\p{M}|['’]s$/gu, "");
    if (SKIPPED.has(plain)) return "";
    return stemmer.stemWord(plain.replaceAll("ø", "o").replace(/is(?=e|ing|ation)/, "iz"));
  };
  const known = new Map();
  const stems = (text) =>
    text
      .split(WORD)
      .filter((_, i) => i % 2)
      .map((word) => known.get(word) ?? known.set(word, stem(word)).get(word))
      .filter(Boolean);

  /** "Ornstein–Uhlenbeck (OU) process" also goes by "OU", "OU process" and the rest. */
  const spellings = (name) => {
    const [, before, inside, after] = name.match(/^(.*)\((.*)\)(.*)$/) ?? [];
    return inside ? [name, before, before + after, inside, inside + after] : [name];
  };

  const passages = window.searchPages.flatMap((page) =>
    page.passages.map((passage) => {
      const text = (passage.code ?? passage.parts.filter((_, i) => i % 2 === 0)).join(" ");
      const names = Object.entries(passage.names).flatMap(([name, weight]) =>
        spellings(name).map((spelt) => ({ spelt, weight, words: stems(spelt) })),
      );
      const words = stems(text);
      const all = new Set([...words, ...names.flatMap((name) => name.words)]);
      return { ...passage, page, text, names, words, all };
    }),
  );
  const vocabulary = new Set(passages.flatMap(({ all }) => [...all]));

  /** A word that the book never uses may be unfinished: take the shortest that starts so. */
  const complete = (word) => {
    if (vocabulary.has(word)) return word;
    const longer = [...vocabulary].filter((other) => other.startsWith(word));
    return longer.sort((a, b) => a.length - b.length)[0] ?? word;
  };

  /** A passage that the query names comes first; then the words in order; then their counts. */
  const score = (passage, query, wanted) => {
    const named = passage.names.map(({ spelt, weight, words }) => {
      const shared = wanted.filter((word) => words.includes(word)).length;
      const overlap = shared / Math.max(wanted.length, words.length);
      const exact = spelt.trim().toLowerCase() === query.toLowerCase();
      return overlap === 1 ? weight + 15 * exact : (weight * overlap) / 3;
    });
    const best = Math.max(0, ...named);
    // Definitions of one term tie, and so keep the book's order.
    if (best >= DEFINITION) return best + DEFINITION;
    const phrase = ` ${passage.words.join(" ")} `.includes(` ${wanted.join(" ")} `);
    const count = passage.words.filter((word) => wanted.includes(word)).length;
    const inChapter = /^\d/.test(passage.page.title);
    return best + (12 * phrase + Math.log1p(count) + inChapter) / (passage.code ? 3 : 1);
  };

  const search = (query, wanted) => {
    const found = passages.map(({ all }) => wanted.filter((word) => all.has(word)).length);
    const most = Math.max(1, ...found);
    const hits = passages
      .filter((_, i) => found[i] === most)
      .map((passage) => ({ passage, points: score(passage, query, wanted) }))
      .sort((a, b) => b.points - a.points);
    return { hits: hits.map(({ passage }) => passage), whole: most === wanted.length };
  };

  /** The stretch of a passage around its best match, with the words marked. */
  const snippet = ({ code, parts }, wanted) => {
    const matches = (text) => stems(text).filter((word) => wanted.includes(word)).length;
    const texts = parts ?? [code.toSorted((a, b) => matches(b) - matches(a))[0] ?? ""];
    const pieces = texts.flatMap((part, i) =>
      i % 2
        ? [{ tex: part, text: "xxxxx", hit: 0 }]
        : part.split(WORD).map((text) => ({ text, hit: matches(text) })),
    );
    const near = (i) => pieces.slice(i, i + 4 * wanted.length - 3).filter(({ hit }) => hit).length;
    const best = pieces.reduce((at, { hit }, i) => (hit && near(i) > near(at) ? i : at), 0);
    let [start, end, length] = [best, best, 0];
    while (start > 0 && length < SNIPPET_LENGTH / 2) length += pieces[--start].text.length;
    while (end < pieces.length && length < SNIPPET_LENGTH) length += pieces[end++].text.length;
    const shown = pieces.slice(start, end).map(({ tex, text, hit }) => {
      if (tex) return make("span", { className: "math", innerHTML: formulas[tex] });
      return hit ? make("mark", {}, text) : text;
    });
    const rest = pieces.slice(end).some(({ text }) => text.trim());
    return make(code ? "pre" : "p", {}, start ? "… " : "", ...shown, rest ? " …" : "");
  };

  const field = document.querySelector(".bd-search-container input");
  const [status, list] = document.getElementById("search-results").children;

  const show = () => {
    const query = field.value.trim();
    const wanted = [...new Set(stems(query).map(complete))];
    const { hits, whole } = search(query, wanted);
    const items = hits.slice(0, MOST_HITS).map((hit) => {
      const where = [...new Set([hit.page.title, hit.title])].join(" › ");
      const link = make("a", { href: `${hit.page.url}#${hit.id}` }, where);
      return make("li", {}, link, snippet(hit, wanted));
    });
    list.replaceChildren(...items);
    const cut = hits.length > MOST_HITS ? ` These are the best ${MOST_HITS}.` : "";
    if (!hits.length) status.textContent = query && `Nothing was found for “${query}”.`;
    else if (whole) status.textContent = `Passages found: ${hits.length}.${cut}`;
    else status.textContent = "No passage has all of those words. These have some.";
  };

  field.value = new URLSearchParams(location.search).get("q") ?? "";
  field.focus();
  show();
  field.addEventListener("input", () => {
    history.replaceState(null, "", `?${new URLSearchParams({ q: field.value })}`);
    show();
  });
}
