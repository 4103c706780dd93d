// Written into each page's head, for what should not wait until the whole page has been read.

// The theme settles "auto" only at the end, which would recolour the page and move its text.
{
  const root = document.documentElement.dataset;
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  if (root.mode === "auto") root.theme = dark ? "dark" : "light";
}

// Go to the address's passage as soon as it arrives, and hold it there while the page takes shape,
// until the reader moves on.
if (location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate") {
  let moved = false;
  for (const kind of ["wheel", "pointerdown", "keydown"]) {
    window.addEventListener(kind, () => (moved = true), { once: true, passive: true });
  }
  const hold = () => {
    if (moved) return;
    document.getElementById(location.hash.slice(1))?.scrollIntoView();
    if (document.readyState !== "complete") requestAnimationFrame(hold);
  };
  hold();
  // The browser makes its own jump just after this event, wherever the reader has got to.
  document.addEventListener("DOMContentLoaded", () => {
    const top = scrollY;
    if (moved) requestAnimationFrame(() => scrollTo({ top }));
  });
}
