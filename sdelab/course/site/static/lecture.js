// The lecture view: shows the slides that slides.js makes, and keeps the place in the address.
{
  const { make, ready } = window.book;
  const STEPS = {
    ...{ ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": 1, End: Infinity },
    ...{ ArrowLeft: -1, ArrowUp: -1, PageUp: -1, Backspace: -1, Home: -Infinity },
  };
  let slides = [];
  let at = 0;

  const button = (text, ariaLabel, action) =>
    make(
      "button",
      { className: "plain-button", ariaLabel, title: ariaLabel, onclick: action },
      text,
    );
  const header = make("header", {});
  const slide = make("div", { className: "slide", ariaLive: "polite" });
  const counter = make("span", { className: "slide-counter" });
  const footer = make(
    "footer",
    {},
    make("span", {}, document.querySelector(".bd-article h1").firstChild.textContent),
    button("←", "Previous slide", () => show(at - 1)),
    counter,
    button("→", "Next slide", () => show(at + 1)),
    button("Full screen", "Full screen", () => fillScreen()),
    button("Close", "Close the lecture view", () => dialog.close()),
  );
  // A dialog cannot itself go full screen.
  const stage = make("div", { className: "stage", tabIndex: -1 }, header, slide, footer);
  const dialog = make("dialog", { className: "cover lecture", ariaLabel: "Lecture view" }, stage);

  /** Where a browser has no full screen, or refuses it, the window will do. */
  const fillScreen = () => stage.requestFullscreen?.().catch(() => {});

  /** Shrink the text until it all shows. */
  const fit = () => {
    const text = slide.lastElementChild;
    const spills = () =>
      text.scrollHeight > text.clientHeight + 1 || text.scrollWidth > text.clientWidth + 1;
    for (let size = 100; size >= 30; size *= 0.95) {
      text.style.fontSize = `${size}%`;
      if (!spills()) break;
    }
  };

  const show = (index) => {
    at = Math.max(0, Math.min(slides.length - 1, index));
    const { kind, body, figure, under } = slides[at];
    slide.dataset.kind = kind;
    slide.replaceChildren(
      ...(figure ? [make("div", { className: "slide-figure" }, figure)] : []),
      make("div", { className: "slide-text" }, ...body),
    );
    header.replaceChildren(...(under?.cloneNode(true).childNodes ?? []));
    for (const element of stage.querySelectorAll("[id]")) element.removeAttribute("id");
    counter.textContent = `${at + 1} / ${slides.length}`;
    stage.classList.remove("blank");
    if (!footer.contains(document.activeElement)) stage.focus();
    fit();
    history.replaceState(null, "", `#slide-${at + 1}`);
  };

  const open = (start) => {
    if (!dialog.open) {
      // No slide should wait for the network.
      for (const image of document.images) image.loading = "eager";
      document.querySelectorAll(".explore").forEach(window.book.fetchFrames);
      slides = window.book.slides();
    }
    const index = start();
    dialog.showModal();
    stage.focus();
    show(index);
  };

  /** The slide last shown if its passage is in view, or else the first not yet scrolled past. */
  const nearest = () => {
    const tops = slides.map(({ sources }) => sources[0].getBoundingClientRect().top);
    if (tops[at] >= 0 && tops[at] < innerHeight) return at;
    const index = tops.findIndex((top) => top >= 0);
    return index < 0 ? slides.length : index;
  };

  const followAddress = () => {
    const number = location.hash.match(/^#slide-(\d+)$/)?.[1];
    if (number) return open(() => number - 1);
    if (!dialog.open) return;
    // A link on a slide, to an equation or a theorem.
    const target = document.querySelector(":target");
    const index = slides.findIndex(({ sources }) =>
      sources.some(
        (source) => source === target || (source.matches(".proof") && source.contains(target)),
      ),
    );
    if (index < 0) dialog.close();
    else show(index);
  };

  dialog.addEventListener("close", () => {
    if (document.fullscreenElement) document.exitFullscreen();
    if (!location.hash.startsWith("#slide-")) return;
    history.replaceState(null, "", location.pathname + location.search);
    slides[at].sources[0].scrollIntoView();
  });

  window.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (!dialog.open || event.altKey || event.ctrlKey || event.metaKey) return;
    // A control with the focus keeps its own keys, but never a clicker's.
    if (target.matches("input") && /^(Arrow|Home|End)/.test(key)) return;
    if (target.matches("button") && key === " ") return;
    if (key in STEPS) show(at + STEPS[key]);
    else if (key === "b" || key === ".") stage.classList.toggle("blank");
    else if (key === "f" || key === "F5") fillScreen();
    else return;
    event.preventDefault();
  });
  // After the mouse has used a control, the keys step through the slides again.
  stage.addEventListener("pointerup", () => setTimeout(() => stage.focus()));
  new ResizeObserver(() => dialog.open && fit()).observe(stage);

  document.body.append(dialog);
  document.querySelector(".article-header-buttons").prepend(
    button("Lecture view", "Lecture view", async () => {
      await ready;
      open(nearest);
      fillScreen();
    }),
  );
  window.addEventListener("hashchange", () => ready.then(followAddress));
  ready.then(followAddress);
}
