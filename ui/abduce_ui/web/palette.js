// The colours of base.css for code that paints pixels, kept current when the theme changes.
import { element } from "./dom.js";

const NAMES = [
  "text", "muted", "line", "arc", "card", "paper", "head", "bar", "speck", "on-strong",
  "evidence", "evidence-soft", "explain", "explain-soft", "active", "danger",
];

export function watchPalette(root, onChange) {
  const probe = element("i.ab-probe");
  const swatches = NAMES.map((name) => element("i", { style: `color: var(--ab-${name})` }));
  probe.append(...swatches);
  root.append(probe);
  const palette = {};
  const read = () => {
    NAMES.forEach((name, index) => (palette[name] = getComputedStyle(swatches[index]).color));
    palette.font = getComputedStyle(root).fontFamily;
  };
  read();
  // A theme change fires no event of its own, but it does end the probe's colour transition.
  probe.addEventListener("transitionend", (event) => {
    if (event.target !== probe) return;
    read();
    onChange();
  });
  return palette;
}
