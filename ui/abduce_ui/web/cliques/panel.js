// The card beside the tree: its size, and the panel of the chosen mode.
import { element, loadStyle } from "../dom.js";
import { counted } from "../format.js";
import { Checks } from "./checks.js";
import { Compare } from "./compare.js";
import { Construction } from "./construction.js";
import { focus } from "./focus.js";
import { action } from "./parts.js";
import { shrinkingReport } from "./shrinking.js";
import { Tables } from "./tables.js";

await loadStyle("cliques/cliques.css");

// Each has constructor(body, signal) and update(data), and lives as long as its tree and mode.
const PANELS = { construction: Construction, tables: Tables, compare: Compare, checks: Checks };
const DOING = {
  tables: "Computing the messages…",
  compare: "Trying each heuristic…",
  checks: "Checking the calibration…",
};

export default class Panel {
  listeners = new AbortController();

  constructor(root, send) {
    this.root = root;
    root.classList.add("ab-card", "ab-tree-panel");
    root.dataset.testid = "tree-panel";
    focus.send = (event) => send({ ...event, token: focus.tree.token });
    focus.addEventListener("load", () => this.show(), { signal: this.listeners.signal });
  }

  update(data) {
    this.data = data;
    this.show();
  }

  show() {
    const { data, root } = this;
    root.inert = !data || data.token !== focus.tree?.token || data.mode !== focus.mode;
    if (root.inert) return;
    const key = `${data.token} ${data.mode}`;
    if (key !== this.key) {
      this.key = key;
      this.life?.abort();
      this.life = new AbortController();
      const body = element("div.ab-body");
      this.status = element("div.ab-row.ab-banner", { role: "status" });
      this.said = null;
      const { hopeless } = focus.tree;
      const warning = hopeless ? element("p.ab-banner.ab-hopeless", {}, hopeless) : "";
      root.replaceChildren(...summary(focus.tree), warning, this.status, body);
      root.dataset.mode = data.mode;
      this.panel = new PANELS[data.mode](body, this.life.signal);
      this.shrinking = element("section", { "data-testid": "shrinking" });
      body.querySelector(".ab-rest").prepend(this.shrinking);
    }
    this.shrinking.hidden = !data.shrinking;
    if (data.shrinking) this.shrinking.replaceChildren(...shrinkingReport(data.shrinking));
    this.showStatus(data);
    this.panel.update(data);
  }

  /** The engine's work for this panel: under way, stopped or refused. */
  showStatus({ mode, isWorking, failure, canGoOn }) {
    const text = isWorking ? DOING[mode] : failure;
    if (text === this.said) return;
    this.said = text;
    const offer = (label, type) => {
      const button = action(label, () => focus.send({ type }));
      button.dataset.once = "";
      return button;
    };
    const button = isWorking ? offer("Stop", "stop") : canGoOn ? offer("Compute anyway", "go-on") : "";
    this.status.replaceChildren(element("span.ab-grow", {}, text), button);
    this.status.hidden = !text;
  }

  destroy() {
    this.life?.abort();
    this.listeners.abort();
  }
}

function summary({ cliques, size, largest, moves, isValid }) {
  const figure = (value, label) => element("div", {}, element("b", {}, value), label);
  const figures = element(
    "div.ab-totals",
    { "data-testid": "tree-size" },
    figure(size.text, (size.text === "1" ? "entry" : "entries") + (isValid ? ", valid tree" : "")),
    figure(largest.text, "in the largest clique"),
    figure(cliques.length.toLocaleString("en"), cliques.length === 1 ? "clique" : "cliques"),
  );
  if (!moves.length) return [figures];
  const text = element(
    "span.ab-grow",
    {},
    `${counted(moves.length, "clique")} re-attached by hand`,
  );
  return [
    figures,
    element(
      "div.ab-row.ab-banner",
      {},
      text,
      action("Undo", () => focus.send({ type: "undo" })),
    ),
  ];
}
