// A view of a run. A subclass has build(), which sets `tree` and `chart`, and show() for each frame.
import { element, setText } from "../dom.js";
import { Player } from "./player.js";

export class RunView {
  constructor(root, className) {
    this.root = root;
    root.classList.add("ab-cards", className);
  }

  update(data) {
    if (data.url === this.data?.url) return;
    this.destroy();
    this.data = data;
    this.player = new Player(data.url, data.total, data.place);
    this.part = {
      temperature: element("b", { "data-testid": "temperature" }),
      heat: element("i"),
      current: element("b"),
      best: element("b"),
    };
    this.build();
    this.player.addEventListener("change", () => this.show());
  }

  thermometer() {
    const { temperature, heat } = this.part;
    const bar = element("div.ab-heat", {}, heat);
    return element("div.ab-row", {}, element("h6", {}, "Temperature"), temperature, bar);
  }

  /** `heat` runs from 0, the coldest, to 1. */
  showTemperature(text, heat) {
    setText(this.part.temperature, text);
    this.part.heat.style.transform = `translateX(${100 * heat}%)`;
  }

  /** The chart's legend for one of the parts, with its value. */
  key(name, label = name) {
    return element(`span.ab-key.ab-${name}`, {}, `${label} `, this.part[name]);
  }

  destroy() {
    for (const part of [this.player, this.tree, this.chart]) part?.destroy();
  }
}
