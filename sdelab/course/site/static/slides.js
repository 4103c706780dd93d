// What a chapter's slides are. They are copies of its own elements, so they have no other source.
{
  const { make } = window.book;
  const segmenter = new Intl.Segmenter("en", { granularity: "sentence" });
  const LEAD_IN_LENGTH = 90;
  const LOOKS_BACK = /^(So|Then|Its?|This|These|The (same|second))\b/;
  const LONG_ITEM = 250;

  /** A paragraph's sentences, as text (with X for each formula) and as a range of the page. */
  const sentences = (paragraph) => {
    const starts = [];
    let text = "";
    const read = (node) => {
      if (node.matches?.(".math")) text += "X";
      else if (node.nodeType !== Node.TEXT_NODE) node.childNodes.forEach(read);
      else {
        starts.push({ node, at: text.length });
        text += node.data.replaceAll("\n", " ");
      }
    };
    if (paragraph?.matches("p:not(.cell-caption)")) read(paragraph);
    const point = (index) => {
      const { node, at } = starts.findLast(({ at }) => at < index);
      return [node, index - at];
    };
    return [...segmenter.segment(text)].map(({ segment, index }) => {
      const range = new Range();
      range.selectNodeContents(paragraph);
      if (index) range.setStart(...point(index));
      if (index + segment.length < text.length) range.setEnd(...point(index + segment.length));
      return { text: segment.trim(), range };
    });
  };
  const say = (some, className = "") =>
    make("p", { className }, ...some.map(({ range }) => range.cloneContents()));
  const copy = (element) => element.cloneNode(true);
  const continues = (sentence) => /^\p{Ll}/u.test(sentence?.text ?? "");
  const finished = (sentence) => /[.?!]\W?$/.test(sentence.text);
  const defines = (sentence) =>
    /^Th(is|at) is/.test(sentence?.text) && sentence.range.cloneContents().querySelector("strong");
  const isBoldSentence = (node) => node?.nodeName === "STRONG" && /[.?]$/.test(node.textContent);

  /** The end of the paragraph before an element: enough to say what the element is. */
  const leadIn = (element) => {
    const before = sentences(element.previousElementSibling);
    const taken = before.splice(-1);
    const short = () => taken.map(({ text }) => text).join().length < LEAD_IN_LENGTH;
    const wanting = () => short() || LOOKS_BACK.test(taken[0].text);
    while (before.length && wanting() && !continues(before.at(-1))) taken.unshift(before.pop());
    return taken;
  };

  /** A displayed equation, and any others in its sentence, with their words. */
  const displayed = (first) => {
    const sources = [first];
    const body = [say(leadIn(first)), copy(first)];
    // One sentence after an equation with no number, such as "Divide by T:", needs that equation.
    const words = first.previousElementSibling;
    const step = words.previousElementSibling;
    if (step?.matches("div.math:not(:has(.eqno))") && sentences(words).length === 1) {
      body.unshift(say(leadIn(step).slice(-1)), copy(step));
    }
    for (;;) {
      const after = sources.at(-1).nextElementSibling;
      const [sentence, more] = sentences(after);
      if (continues(sentence) || (defines(sentence) && finished(sentence)))
        body.push(say([sentence]));
      if (!continues(sentence)) break;
      const next = after.nextElementSibling;
      if (more || finished(sentence) || !next?.matches("div.math")) break;
      sources.push(next);
      body.push(copy(next));
    }
    return { sources, body };
  };

  /** If the paragraph before a figure's code asks for a prediction, that paragraph's sentences. */
  const prediction = (cell) => {
    let before = cell.previousElementSibling;
    while (before?.matches(".cell:not(:has(.figure-box))")) before = before.previousElementSibling;
    const all = sentences(before);
    const at = all.findIndex(({ text }) => /\bpredict\b/i.test(text));
    return at < 0 ? null : { source: before, setting: all.slice(0, at), asked: all.slice(at) };
  };

  /** A figure and its caption. After a prediction, the caption is the answer, so it comes last. */
  const figureSlides = (cell) => {
    const figure = copy(cell.querySelector(".figure-box").firstElementChild);
    const next = cell.nextElementSibling;
    const caption = next?.matches(".cell-caption") ? [copy(next)] : [];
    const shown = { kind: "figure", sources: [cell], figure, body: caption };
    const question = prediction(cell);
    if (!question) return [shown];
    const { source, setting, asked } = question;
    return [
      { kind: "question", sources: [source], body: [say(setting), say(asked, "asked")] },
      { ...shown, body: [say(asked, "asked")] },
      shown,
    ];
  };

  /** A theorem, an exercise or a solution, without its code. */
  const boxed = (kind, box) => {
    const parts = box.querySelectorAll(":scope > section > :not(.cell)");
    const title = copy(box.querySelector(".admonition-title"));
    title.querySelector("button")?.remove();
    return { kind, sources: [box], body: [title, ...[...parts].map(copy)] };
  };

  /** A list or a table, and any equation that ends it. Long items get a slide each. */
  const listSlides = (list) => {
    const last = sentences(list.previousElementSibling).slice(-1);
    const items = [...list.querySelectorAll(":scope > li")];
    const long = items.length && list.textContent.length > LONG_ITEM * items.length;
    const alone = (item, i) => make(list.tagName, { start: i + 1 }, copy(item));
    const bodies = (long ? items.map(alone) : [copy(list)]).map((part) => [part]);
    bodies[0].unshift(say(last.filter((sentence) => !finished(sentence))));
    const ending = list.nextElementSibling?.matches("div.math") ? [list.nextElementSibling] : [];
    bodies.at(-1).push(...ending.map(copy));
    return bodies.map((body) => ({ kind: "list", sources: [list, ...ending], body }));
  };

  /** The slides of one element that stands directly in a section. */
  const slidesOf = (element) => {
    const is = (selector) => element.matches(selector);
    if (is("section")) return section(element);
    if (is(".proof")) return [boxed("theorem", element)];
    if (is(".cell:has(.figure-box)")) return figureSlides(element);
    if (is("ul, ol, .pst-scrollable-table-container")) return listSlides(element);
    if (is("div.math:not(:is(ul, ol) + *)")) {
      const before = element.previousElementSibling?.previousElementSibling;
      if (before?.matches("div.math") && displayed(before).sources.includes(element)) return [];
      const slide = { kind: "equation", ...displayed(element) };
      return slide.sources.some((math) => math.querySelector(".eqno")) ? [slide] : [];
    }
    if (is(".exercise") && /\(Predict/.test(element.firstElementChild.textContent)) {
      let answer = element.nextElementSibling;
      while (answer && !answer.matches(".solution, .exercise")) answer = answer.nextElementSibling;
      const solved = answer?.matches(".solution") ? [boxed("answer", answer)] : [];
      return [boxed("question", element), ...solved];
    }
    return [];
  };

  /** What later slides do not show of a first paragraph, and of an equation that ends it. */
  const opening = (paragraph, slides) => {
    const words = (parts) => parts.map((part) => part.textContent).join();
    const later = words(slides.flatMap(({ body }) => body));
    const next = paragraph.nextElementSibling;
    const unseen = next?.matches("div.math") && !later.includes(next.textContent);
    const equation = unseen ? displayed(next).body : [];
    const shown = later + words(equation);
    const fresh = ({ range }) => !shown.includes(range.toString().trim());
    return [say(sentences(paragraph).filter(finished).filter(fresh)), ...equation];
  };

  /** A heading's slide, then those of all that it heads. */
  const section = (element) => {
    const [heading, ...rest] = element.querySelectorAll(":scope > :not(span)");
    const title = copy(heading);
    const slides = rest.flatMap(slidesOf);
    // A chapter opens with its question, and a section shows its bold points, or at least its start.
    const chapter = heading.matches("h1");
    const prose = rest.filter((child) => child.matches("p:not(.cell-caption)"));
    const points = prose.map((paragraph) => paragraph.firstChild).filter(isBoldSentence);
    const lines = points.map((point) => make("p", {}, ...copy(point).childNodes));
    const begins = prose[0] === rest[0] || !slides.length;
    const exercises = rest.some((child) => child.matches(".exercise"));
    if (prose.length && (chapter || (begins && !lines.length && !exercises))) {
      lines.push(...opening(prose[0], slides));
    }
    if (!chapter) for (const slide of slides) slide.under ??= heading;
    return [{ kind: "heading", sources: [element], body: [title, ...lines] }, ...slides];
  };

  /** Each slide has a kind, a body, the elements that it came from, and perhaps a figure. */
  window.book.slides = () => section(document.querySelector(".bd-article > section"));
}
