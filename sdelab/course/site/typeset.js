// Run by formulas.py, with MathJax's folder. It reads a list of [TeX, is displayed] as JSON, and
// writes each one's HTML or fault, and the style sheet that they need.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const [folder, fontURL] = Deno.args;

const mathjax = await require(`${folder}/node-main.js`).init({
  loader: {
    paths: { mathjax: folder },
    require,
    load: ["input/tex", "output/chtml", "a11y/assistive-mml"],
  },
  tex: {
    // Otherwise a fault is only set in red.
    packages: { "[-]": ["noundefined"] },
    formatError(_, error) {
      throw error;
    },
  },
  chtml: { fontURL },
});
const { adaptor } = mathjax.startup;

const formulas = [];
for (const [tex, display] of await new Response(Deno.stdin.readable).json()) {
  try {
    formulas.push({ html: adaptor.outerHTML(await mathjax.tex2chtmlPromise(tex, { display })) });
  } catch (error) {
    formulas.push({ fault: error.message });
  }
}
console.log(JSON.stringify({ formulas, css: adaptor.textContent(mathjax.chtmlStylesheet()) }));
