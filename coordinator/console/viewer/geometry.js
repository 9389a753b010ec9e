// Points, bearings, and the fit that lays a latent over a print. y grows downwards.

/** Viewers that share a camera draw at this many pixels an inch. */
export const COMMON_PPI = 500;

export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** Degrees anticlockwise from up. */
export const bearing = (from, to) => (Math.atan2(from.x - to.x, from.y - to.y) * 180) / Math.PI;

export function along({ x, y }, degrees, length) {
  const radians = (degrees * Math.PI) / 180;
  return { x: x - length * Math.sin(radians), y: y - length * Math.cos(radians) };
}

export function centroid(points) {
  const mean = (axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
  return { x: mean("x"), y: mean("y") };
}

export const corners = (a, b) => [a, { x: b.x, y: a.y }, b, { x: a.x, y: b.y }];

export const cornersOf = ({ width, height }) => corners({ x: 0, y: 0 }, { x: width, y: height });

export function bounds(points) {
  const [xs, ys] = ["x", "y"].map((axis) => points.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
  return { width, height, centre: { x: left + width / 2, y: top + height / 2 } };
}

export const nearest = (points, to, reach) =>
  points
    .filter((point) => distance(point, to) <= reach)
    .sort((a, b) => distance(a, to) - distance(b, to))[0];

/** A ray from a point inside a polygon crosses its edges an odd number of times. */
export function isInside({ x, y }, polygon) {
  const crosses = (a, index) => {
    const b = polygon.at(index - 1);
    return a.y > y !== b.y > y && x < a.x + ((y - a.y) * (b.x - a.x)) / (b.y - a.y);
  };
  return polygon.filter(crosses).length % 2 === 1;
}

/** Turns clockwise about a point. */
export const turning = ({ x, y }, degrees) =>
  new DOMMatrix().translate(x, y).rotate(degrees).translate(-x, -y);

/** From a file's pixels to the common scale. */
export function scaling(ppi, mirrored = false) {
  const scale = COMMON_PPI / ppi;
  return new DOMMatrix().scale(mirrored ? -scale : scale, scale);
}

/** The shift, and the turn if one is allowed, that best take `from` onto `to`. It never stretches. */
export function rigidFit(from, to, mayTurn) {
  const [start, end] = [centroid(from), centroid(to)];
  let [sine, cosine] = [0, 0];
  for (const [index, point] of mayTurn ? from.entries() : []) {
    const [ax, ay] = [point.x - start.x, point.y - start.y];
    const [bx, by] = [to[index].x - end.x, to[index].y - end.y];
    sine += ax * by - ay * bx;
    cosine += ax * bx + ay * by;
  }
  const clockwise = (Math.atan2(sine, cosine) * 180) / Math.PI;
  const matrix = new DOMMatrix()
    .translate(end.x, end.y)
    .rotate(clockwise)
    .translate(-start.x, -start.y);
  return { matrix, clockwise };
}
