// The two canvases, and which part of an image each of them shows.

// The smallest and the largest zoom: the image's longer side in screen pixels, and screen pixels a pixel.
const SMALLEST_IMAGE = 60;
const LARGEST_PIXEL = 60;

// `zoom` is in screen pixels along a pixel's shorter side.
const cameras = { fixed: { centre: [0, 0], zoom: 1 }, moving: { centre: [0, 0], zoom: 1 } };
// Until the user pans or zooms, the cameras keep to "overlap" or "whole" as the layout changes.
let fitted = "overlap";

function aspectOf(side) {
  const { spacing } = state.scene[side];
  return times(spacing, 1 / Math.min(...spacing));
}

// A canvas's context, cleared, at the screen's resolution and in CSS pixels.
function freshContext(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, {
    imageSmoothingQuality: "high",
    lineJoin: "round",
    font: "600 12px system-ui, sans-serif",
  });
  Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  return context;
}

class Pane {
  side = "fixed";

  constructor(figure) {
    Object.assign(this, { figure, canvas: figure.firstElementChild, caption: figure.lastElementChild });
  }

  get camera() {
    return cameras[this.side];
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get middle() {
    return times(this.size, 0.5);
  }

  // From the image's pixels to the screen's.
  get matrix() {
    const scale = times(aspectOf(this.side), this.camera.zoom);
    return new DOMMatrix([
      scale[0],
      0,
      0,
      scale[1],
      ...minus(this.middle, scaled(this.camera.centre, scale)),
    ]);
  }

  toImage(place) {
    return applied(this.matrix.inverse(), place);
  }

  // The places on the screen of points of the image `side`.
  toScreen(points, side = this.side) {
    const { matrix } = this;
    return points.map((point) => applied(matrix, state.scene.map.carry(point, side, this.side)));
  }

  fit([low, high]) {
    const extent = scaled(minus(high, low), aspectOf(this.side));
    this.camera.centre = times(plus(low, high), 0.5);
    this.camera.zoom = Math.max(Math.min(...divided(this.size, extent)), 1e-6);
  }

  // Zooms by a factor, and brings the image's `point` to a `place` on the screen.
  move(point, place, factor = 1) {
    const { camera } = this;
    const least = Math.min(SMALLEST_IMAGE / Math.max(...state.scene[this.side].size), camera.zoom);
    camera.zoom = clamp(camera.zoom * factor, least, Math.max(LARGEST_PIXEL, camera.zoom));
    camera.centre = plus(camera.centre, minus(point, this.toImage(place)));
    fitted = null;
    follow(this.side);
  }
}

const panes = [...byId("stage").children].map((figure) => new Pane(figure));

// Where the page says that the map is wrong, and the images are not `linked`, each moves alone.
function follow(side) {
  if (!linked()) return;
  const { map } = state.scene;
  const area = (which) => aspectOf(which)[0] * aspectOf(which)[1];
  const larger = Math.sqrt((map.areaScale * area("moving")) / area("fixed"));
  cameras[otherSide(side)] = {
    centre: map.carry(cameras[side].centre, side, otherSide(side)),
    zoom: cameras[side].zoom * (side === "fixed" ? 1 / larger : larger),
  };
}

function refit() {
  const { scene } = state;
  if (!fitted) return;
  if (linked()) {
    panes[0].fit(fitted === "overlap" ? scene.focus : bounds([...scene.fixed.edge, ...scene.aligned.edge]));
    follow("fixed");
  } else {
    for (const pane of panes) pane.fit(bounds(scene[pane.side].edge));
  }
}

// A line with a dark edge, which shows on any image.
function strokeBoldly(context, path, colour, width = 1.5) {
  for (const [strokeStyle, lineWidth] of [
    ["#000a", width + 2],
    [colour, width],
  ]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
  }
}

function writeBoldly(context, text, place, colour) {
  Object.assign(context, { strokeStyle: "#000", lineWidth: 3, fillStyle: colour });
  context.strokeText(text, ...place);
  context.fillText(text, ...place);
}

function circle(place, radius) {
  const path = new Path2D();
  path.arc(...place, radius, 0, 2 * Math.PI);
  return path;
}

function drawCross(context, [x, y], colour) {
  strokeBoldly(context, new Path2D(`M${x - 14} ${y}h10m8 0h10M${x} ${y - 14}v10m0 8v10`), colour);
}
