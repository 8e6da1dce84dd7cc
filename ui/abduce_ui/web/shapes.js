// Strokes and fills for code that paints on a canvas.
export function stroke(context, colour, width, dashes, path) {
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.setLineDash(dashes);
  context.stroke(path);
}

export function fill(context, colour, path, opacity = 1) {
  const before = context.globalAlpha;
  context.globalAlpha *= opacity;
  context.fillStyle = colour;
  context.fill(path);
  context.globalAlpha = before;
}

export function rounded([x, y], [width, height], radius) {
  const path = new Path2D();
  path.roundRect(x - width / 2, y - height / 2, width, height, radius);
  return path;
}
