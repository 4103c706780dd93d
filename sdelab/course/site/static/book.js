// What every page does. These are classic scripts, since modules do not load from file://.

/** What the other scripts use too. */
window.book = {
  /** A new element, with these properties and children. */
  make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  },
  /** Settles once every script has run, and the page has its final shape. */
  ready: new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve)).then(
    () => document.fonts.ready,
  ),
};

// Sliders over precomputed frames, whose markup comes from notebook/sliders.py. The document
// listens, so that a copy of a figure is as live as the original.
{
  const held = new WeakMap();
  const timers = new WeakMap();

  const frames = (box) => JSON.parse(box.querySelector("script").textContent);

  /** Fetch all of a figure's frames, and hold them, so that its sliders answer at once. */
  window.book.fetchFrames = (box) => {
    if (held.has(box)) return;
    const images = frames(box).map((src) => window.book.make("img", { fetchPriority: "low", src }));
    held.set(box, images);
  };
  const nearing = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting) window.book.fetchFrames(target);
      }
    },
    { rootMargin: "100% 0px" },
  );

  const show = (box) => {
    let frame = 0;
    for (const slider of box.querySelectorAll("input")) {
      const readouts = JSON.parse(slider.dataset.readouts);
      frame = frame * readouts.length + slider.valueAsNumber;
      slider.nextElementSibling.textContent = readouts[slider.value];
      slider.setAttribute("aria-valuetext", readouts[slider.value]);
    }
    box.querySelector("img").src = frames(box)[frame];
  };

  const stop = (control) => {
    clearInterval(timers.get(control));
    timers.delete(control);
    control.querySelector("button").setAttribute("aria-pressed", "false");
  };

  const play = (control) => {
    const box = control.closest(".explore");
    const slider = control.querySelector("input");
    const step = () => {
      slider.value = slider.value === slider.max ? 0 : slider.valueAsNumber + 1;
      show(box);
      if (slider.value === slider.max) stop(control);
    };
    control.querySelector("button").setAttribute("aria-pressed", "true");
    timers.set(control, setInterval(step, Number(box.dataset.interval)));
    step();
  };

  document.addEventListener("click", ({ target }) => {
    const control = target.closest(".explore-control button")?.parentElement;
    if (control) (timers.has(control) ? stop : play)(control);
  });
  document.addEventListener("input", ({ target }) => {
    const control = target.closest(".explore-control");
    if (!control) return;
    stop(control);
    show(control.closest(".explore"));
  });
  document.querySelectorAll(".explore").forEach((box) => nearing.observe(box));
}

// Fade a box at each side where it has more to scroll to. Enlarge any figure, with its sliders.
{
  const { make } = window.book;

  const mark = (box) => {
    if (box.matches("p") && box.scrollWidth > box.clientWidth) box.classList.add("tight");
    const beyond = box.scrollWidth - box.clientWidth - box.scrollLeft;
    const sides = [box.scrollLeft > 2 && "left", beyond > 2 && "right"].filter(Boolean);
    if (sides.length) box.dataset.more = sides.join(" ");
    else delete box.dataset.more;
  };
  const resizing = new ResizeObserver((entries) =>
    requestAnimationFrame(() => entries.forEach(({ target }) => mark(target))),
  );
  const watch = (box) => {
    resizing.observe(box);
    box.addEventListener("scroll", () => mark(box));
  };
  for (const output of document.querySelectorAll(".cell_output pre")) {
    const aligned = output.textContent.match(/^.*\S {2,}\S/gm) ?? [];
    output.classList.toggle("columns", aligned.length > 1);
  }
  window.book.ready.then(() => {
    const boxes =
      "pre, div.math mjx-container, p:has(.math), .text_html, .pst-scrollable-table-container";
    document.querySelectorAll(`.bd-article :is(${boxes})`).forEach(watch);
  });

  const enlarge = (figure, image) => {
    const close = make("button", { className: "plain-button" }, "Close");
    const home = figure.parentElement;
    const dialog = make("dialog", { className: "cover enlarged", ariaLabel: image.alt }, close);
    const pan = make("div", { className: "pan" });
    dialog.style.setProperty("--aspect", image.width / image.height);
    home.style.height = `${home.offsetHeight}px`;
    dialog.append(figure);
    image.replaceWith(pan);
    pan.append(image);
    watch(pan);
    close.addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => {
      pan.replaceWith(image);
      home.prepend(figure);
      home.style.height = "";
      dialog.remove();
    });
    document.body.append(dialog);
    dialog.showModal();
  };
  for (const box of document.querySelectorAll(".figure-box")) {
    const [figure, button] = box.children;
    const image = box.querySelector("img");
    box.addEventListener("click", ({ target }) => {
      if (target === image || target === button) enlarge(figure, image);
    });
  }
}

// Sphinx takes the Escape key for itself, which would leave a dialog open.
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector("dialog.cover[open]")?.close();
});

// On a narrow screen the page's contents are a drawer, which covers what it leads to.
document.querySelector(".bd-sidebar-secondary")?.addEventListener("click", ({ target }) => {
  if (target.closest("a"))
    document.getElementById("pst-secondary-sidebar-checkbox").checked = false;
});

// Paper is white, whatever the screen's theme.
window.addEventListener("beforeprint", () => {
  const root = document.documentElement.dataset;
  const { theme } = root;
  root.theme = "light";
  window.addEventListener("afterprint", () => (root.theme = theme), { once: true });
});
