// An exercise's picture and tables. It reports clicks on the variables, and a drag as two clicks.
import { element, loadStyle, row } from "../dom.js";

await loadStyle("exercises/paper.css");

const variableAt = (target) => target?.closest?.("[data-variable]")?.dataset.variable;

function table({ title, head, rows }) {
  const lines = rows.map((cells) => row("td", cells));
  return element("table", {}, element("caption", {}, title), row("th", head), ...lines);
}

export default class Paper {
  constructor(root, send) {
    this.root = root;
    this.picture = element("div.ab-exercise-picture");
    this.tables = element("div.ab-exercise-tables");
    root.classList.add("ab-card", "ab-exercise");
    root.dataset.testid = "exercise";
    root.append(this.picture, this.tables);
    const report = (variable) => variable && send({ type: "click", variable: Number(variable) });
    let pressed;
    this.picture.addEventListener("pointerdown", (event) => {
      pressed = event.button === 0 ? variableAt(event.target) : undefined;
    });
    this.picture.addEventListener("pointerup", ({ clientX, clientY }) => {
      const released = variableAt(document.elementFromPoint(clientX, clientY));
      if (pressed && released) new Set([pressed, released]).forEach(report);
      pressed = undefined;
    });
    this.picture.addEventListener("keydown", (event) => {
      if (event.key === "Enter" || event.key === " ") report(variableAt(event.target));
    });
  }

  update({ picture, tables, isOpen }) {
    this.root.dataset.open = isOpen;
    this.tables.replaceChildren(...tables.map(table));
    if (picture === this.drawn) return;
    this.drawn = picture;
    const focused = variableAt(document.activeElement);
    // Python has drawn it, and escaped every name.
    this.picture.innerHTML = picture;
    const svg = this.picture.firstElementChild;
    svg?.setAttribute("style", `max-width: ${1.3 * svg.width.baseVal.value}px`);
    for (const box of this.picture.querySelectorAll("[data-variable]")) {
      box.setAttribute("role", "button");
      box.setAttribute("tabindex", 0);
      if (box.dataset.variable === focused) box.focus({ focusVisible: false });
    }
  }
}
