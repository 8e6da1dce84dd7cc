// Labels of a fixed size over things that are too small to carry their own.
import { fitText } from "../graph.js";
import { fill, rounded, stroke } from "../shapes.js";

const HEIGHT = 17;
const WIDEST = 170;

/** Each label is { text, at: [x, y] } on screen. One that would cover an earlier one is left out. */
export function paintLabels(context, labels, palette, [width, height]) {
  const taken = [];
  context.save();
  context.font = `600 12px ${palette.font}`;
  context.textAlign = "center";
  context.textBaseline = "middle";
  for (const { text, at } of labels) {
    if (at[0] < 0 || at[0] > width || at[1] < 0 || at[1] > height) continue;
    const shown = fitText(context, text, WIDEST);
    const half = context.measureText(shown).width / 2 + 4;
    const x = Math.max(half, Math.min(at[0], width - half));
    const isFree = (y) =>
      y > HEIGHT / 2 &&
      taken.every(
        (other) => Math.abs(other.x - x) > other.half + half || Math.abs(other.y - y) > HEIGHT,
      );
    const y = [at[1] - HEIGHT - 2, at[1] + HEIGHT + 2].find(isFree);
    if (y === undefined) continue;
    taken.push({ x, y, half });
    const tag = rounded([x, y], [2 * half, HEIGHT], 5);
    fill(context, palette.card, tag);
    stroke(context, palette.arc, 1, [], tag);
    context.fillStyle = palette.text;
    context.fillText(shown, x, y + 0.5);
  }
  context.restore();
}
