// A tree whose cliques are hyperedges, each a card of its columns, and which keeps changing.
import { write } from "../graph.js";
import { TreeMap } from "../trees/map.js";
import { fill, rounded, stroke } from "../shapes.js";

const LINE = 16;
const WIDEST = 230;
const LEAST_CELL = 150;
const key = ({ variables }) => JSON.stringify([...variables].sort());

export class HypertreeView extends TreeMap {
  /** Hyperedges that the last picture lacked are marked, if `markNew`. */
  replace(cliques, markNew) {
    const before = new Set(this.cliques.map(key));
    const marked = (clique) => ({ ...clique, isNew: markNew && !before.has(key(clique)) });
    this.load(cliques.map(marked), this.zoom);
  }

  hover(place) {
    this.canvas.title = place ? this.cliques[place.clique].variables.join("\n") : "";
  }

  cellOf(clique) {
    return this.isDown ? super.cellOf(clique).reverse() : super.cellOf(clique);
  }

  /** How much the cards must shrink to fit their cells. */
  get shrink() {
    return Math.min(1, ...this.cell.map((room, axis) => room / this.leastCell[axis]));
  }

  /** Lay the tree across or down, whichever leaves the cards larger. */
  arrange() {
    const height = 8 + LINE * Math.max(1, ...this.cliques.map(({ variables }) => variables.length));
    this.leastCell = [LEAST_CELL, height + 10];
    this.readableCell = this.largestCell = [WIDEST + 50, height + 50];
    const [across, down] = [false, true].map((isDown) => {
      this.isDown = isDown;
      super.arrange();
      return this.shrink;
    });
    this.isDown = down > across;
    super.arrange();
  }

  paint(context) {
    const { palette, shrink, isDown } = this;
    const points = this.cliques.map((_, id) => this.pointOf(id).map((at) => at / shrink));
    const width = Math.min(WIDEST, this.cell[0] / shrink - (isDown ? 10 : 26));
    context.scale(shrink, shrink);
    this.cliques.forEach(({ parent }, id) => {
      if (parent === null) return;
      // A straight link would pass behind the cards of its siblings.
      const edge = ([x, y], side) => [isDown ? x : x + (side * width) / 2, y];
      const [from, to] = [edge(points[parent], 1), edge(points[id], -1)];
      const bend = (end) => end.with(+isDown, (from[+isDown] + to[+isDown]) / 2);
      stroke(context, palette.arc, 1.4, [], new Path2D(`M${from} C${bend(from)} ${bend(to)} ${to}`));
    });
    this.cliques.forEach(({ variables, shared, isNew }, id) => {
      const [x, y] = points[id];
      const card = rounded([x, y], [width, 8 + LINE * variables.length], 8);
      fill(context, palette.card, card);
      stroke(context, palette[isNew ? "active" : "arc"], isNew ? 3 : 1.2, [], card);
      const own = variables.filter((name) => !shared.includes(name));
      [...shared, ...own].forEach((name, line) => {
        const isShared = line < shared.length;
        context.font = `${isShared ? 400 : 650} 14px ${palette.font}`;
        context.fillStyle = palette[isShared ? "muted" : "text"];
        write(context, name, x, y + 1 + LINE * (line + 0.5 - variables.length / 2), width - 10);
      });
    });
  }
}
