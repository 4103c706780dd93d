// A chapter's exercise forms. Their markup is form.html, and their data come from forms.py.
import { editor } from "./editor.js";
import { offerNotebook } from "./notebook.js";
import { Python } from "./python.js";
import { follow, load, loadVerdict, save } from "./store.js";

const chapter = JSON.parse(document.getElementById("exercise-data").textContent);
const python = new Python(document.currentScript.src, chapter.python);
const VERDICTS = ["correct", "wrong", "not attempted", "error"];

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function notebookLink(textContent) {
  return offerNotebook(element("a", { textContent, href: "#" }), chapter);
}

/** Show a message as text. What stands between backticks is set as code. */
function say(form, status, text, ...more) {
  const parts = text.split(/`([^`]+)`/);
  const region = form.querySelector(".answer-status");
  region.dataset.status = status;
  region.replaceChildren(
    ...parts.map((textContent, i) => (i % 2 ? element("code", { textContent }) : textContent)),
    ...more,
  );
}

/** Store a fact, and say so under the form if the browser will not keep it. */
function keep(form, kind, id, text) {
  const kept = save(kind, id, text);
  if (kept || form.querySelector(".answer-unsaved")) return;
  const warning = element("p", { className: "answer-unsaved", role: "alert" });
  warning.append("This browser is not saving your answers. Before you leave, ");
  warning.append(notebookLink("download the notebook"), ", which has them.");
  form.append(warning);
}

function tick(form, verdict) {
  form.classList.toggle("answer-solved", verdict?.status === "correct");
}

function prediction(form) {
  const id = form.dataset.exercise;
  const options = [...form.elements.choice];
  const show = () => {
    const chosen = options.find((option) => option.value === load("choice", id));
    for (const option of options) option.checked = option === chosen;
    say(form, chosen?.dataset.status ?? "", chosen?.dataset.verdict ?? "");
    tick(form, chosen?.dataset);
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const chosen = options.find((option) => option.checked);
    if (!chosen) return say(form, "not attempted", "Not attempted. Choose an answer first.");
    const { status, verdict: text } = chosen.dataset;
    keep(form, "choice", id, chosen.value);
    keep(form, "verdict", id, JSON.stringify({ status, text, answer: chosen.value }));
    show();
  });
  // A click answers at once. The arrow keys pass over options on their way, so they wait for Enter.
  let passing = false;
  form.addEventListener("keydown", (event) => (passing = event.key.startsWith("Arrow")));
  for (const type of ["keyup", "pointerdown"]) form.addEventListener(type, () => (passing = false));
  for (const option of options) {
    option.addEventListener("click", () => (passing ? say(form, "", "") : form.requestSubmit()));
  }
  follow([id], show);
}

/** An exercise that is answered in code, or the place to test a prediction, which has no verdict. */
function code(form) {
  const judged = form.dataset.exercise ?? "";
  const id = judged || form.dataset.trial;
  const kind = judged ? "code" : "trial";
  const { stop: stopButton, restart: resetButton } = form.elements;
  const runButton = form.querySelector("[type=submit]");
  const [plain, keys, bar, output] = [
    ".answer-editor",
    ".answer-keys",
    "progress",
    ".answer-output",
  ].map((selector) => form.querySelector(selector));
  const starter = plain.textContent;
  let stop = null;
  let beforeReset = null;
  let typed = false;

  const showVerdict = () => {
    const verdict = judged ? loadVerdict(id) : null;
    tick(form, verdict);
    if (stop) return;
    if (verdict && verdict.answer !== box.code) {
      say(form, "edited", `Before your last edit: ${verdict.text}`);
    } else say(form, verdict?.status ?? "", verdict?.text ?? "");
  };
  const offerUndo = (state) => {
    beforeReset = state;
    resetButton.textContent = state ? "Undo reset" : "Reset";
  };
  const store = () => keep(form, kind, id, box.code === starter ? null : box.code);

  keys.textContent = `Shift+Enter: ${runButton.textContent}. Esc, then Tab: leave the editor.`;
  const box = editor(plain, {
    label: "Your Python code",
    describedBy: keys.id,
    onRun: () => form.requestSubmit(),
    onEdit() {
      if (!typed && location.protocol !== "file:") python.prepare();
      typed = true;
      store();
      offerUndo(null);
      // Once, or a screen reader would repeat it at every key.
      if (VERDICTS.includes(form.querySelector(".answer-status").dataset.status)) showVerdict();
    },
  });

  function finish({ status, text }, answer) {
    stop = null;
    if (document.activeElement === stopButton) runButton.focus();
    stopButton.disabled = true;
    if (judged && VERDICTS.includes(status)) {
      keep(form, "verdict", id, JSON.stringify({ status, text, answer }));
      showVerdict();
    } else if (status === "unavailable") {
      const link = notebookLink("Download the notebook");
      say(form, status, `${text} `, link, ", which has your answers, and run this there.");
    } else say(form, status, text);
  }

  function hear(message, answer) {
    const barIsNew = bar.hidden;
    bar.hidden = message.type !== "loading";
    if (message.type === "result") finish(message, answer);
    else if (message.type === "output") {
      output.hidden = false;
      output.append(message.text);
    } else if (message.type === "loading") {
      Object.assign(bar, { max: message.total, value: message.loaded });
      const size = (message.total / 1e6).toFixed(1);
      if (barIsNew) say(form, "busy", `Downloading Python (${size} MB), this once…`);
    } else {
      const waiting = "Waiting for another exercise on this page to finish, or be stopped…";
      say(form, "busy", { waiting, starting: "Starting Python…" }[message.type] ?? "Running…");
    }
  }

  function clear() {
    stop?.();
    output.replaceChildren();
    output.hidden = true;
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (location.protocol === "file:") {
      const text =
        "Python cannot start in a page that is opened as a file. Run `make read` " +
        "in the course's folder, and copy your code there. Or ";
      const link = notebookLink("download the notebook");
      return say(form, "unavailable", text, link, ", which has your answers.");
    }
    const answer = box.code;
    if (stop?.answer === answer) return;
    clear();
    stopButton.disabled = false;
    const request = { code: answer, cells: chapter.cells.slice(0, chapter.above[id]), id: judged };
    stop = Object.assign(
      python.run(request, (message) => hear(message, answer)),
      { answer },
    );
  });
  stopButton.addEventListener("click", () => stop?.());
  resetButton.disabled = false;
  resetButton.addEventListener("click", () => {
    clear();
    const now = { code: box.code, verdict: load("verdict", id) };
    const next = beforeReset ?? { code: starter, verdict: null };
    offerUndo(beforeReset || now.code === starter ? null : now);
    box.code = next.code;
    store();
    if (judged) keep(form, "verdict", id, next.verdict);
    showVerdict();
  });
  follow([id], () => {
    const stored = load(kind, id) ?? starter;
    if (stored !== box.code) offerUndo(null);
    box.code = stored;
    showVerdict();
  });
}

for (const form of document.querySelectorAll("form[data-exercise], form[data-trial]")) {
  (form.matches(".answer-prediction") ? prediction : code)(form);
  form.querySelector("[type=submit]").disabled = false;
}
for (const link of document.querySelectorAll("a.btn-download-source-button, .answer-note a")) {
  offerNotebook(link, chapter);
}
