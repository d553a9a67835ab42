// The embedded data and pictures, and how an image is drawn from them.

const data = JSON.parse(byId("data").textContent);
// Each page sets the `scene`, and the `names` of its two images.
const names = {};
const state = { scene: null, view: "checkerboard", tool: "review", exchanged: false, cursor: null };
const SIDES = ["fixed", "moving"];
const onEachSide = (make) => Object.fromEntries(SIDES.map((side) => [side, make(side)]));
const otherSide = (side) => (side === "fixed" ? "moving" : "fixed");
const liesOn = (side, pixel) =>
  pixel.every((value, axis) => value >= -0.5 && value <= state.scene[side].size[axis] - 0.5);

// Enhancing takes away what varies over more than this share of the overlap, such as uneven lighting.
const BACKGROUND = 1 / 14;
// The grey levels that a typical detail is stretched to.
const TYPICAL_DETAIL = 13;
// Two enhanced images look alike, and one must still see where the first ends and the second begins.
const MOVING_TINT = "#74849a";

function loadPictures() {
  return Promise.all(
    data.pictures.map((picture) => {
      picture.image = Object.assign(new Image(), { src: picture.url });
      picture.toned = {};
      return picture.image.decode();
    }),
  );
}

function blankContext(width, height) {
  const context = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
  return Object.assign(context, { imageSmoothingQuality: "high" });
}

function copyOf(image, width = image.width, height = image.height) {
  const context = blankContext(width, height);
  context.drawImage(image, 0, 0, width, height);
  return context;
}

const pixelsOf = (context) => context.getImageData(0, 0, context.canvas.width, context.canvas.height);

// Green, where vessels show best, relative to its surroundings of about `reach` pixels of the image.
function enhanced(picture, edge, reach) {
  const { width, height } = picture.image;
  const extent = minus(picture.box[1], picture.box[0]);
  const cells = extent.map((length) => clamp(Math.round(length / reach), 1, 400));
  const context = copyOf(picture.image);
  // What is transparent takes no part in the averages, so the surround leaves no halo.
  context.globalCompositeOperation = "destination-in";
  context.fill(
    polygon(edge.map((point) => scaled(minus(point, picture.box[0]), divided([width, height], extent)))),
  );
  const pixels = pixelsOf(context);
  const values = pixels.data;
  const around = pixelsOf(copyOf(copyOf(context.canvas, ...cells).canvas, width, height)).data;
  const detail = (index) => (values[index] - around[index]) / (around[index] + 20);
  const sizes = [];
  for (let index = 1; index < values.length; index += 4 * 101) {
    if (values[index] > 8) sizes.push(Math.abs(detail(index)));
  }
  const gain = TYPICAL_DETAIL / Math.max(Float32Array.from(sizes).sort()[sizes.length >> 1] ?? 0, 0.01);
  for (let index = 1; index < values.length; index += 4) {
    const level = gain * detail(index);
    values[index - 1] = values[index] = values[index + 1] = 128 + level / Math.sqrt(1 + (level / 140) ** 2);
  }
  context.putImageData(pixels, 0, 0);
  return context.canvas;
}

function mixed(image, globalCompositeOperation, fillStyle) {
  const context = Object.assign(copyOf(image), { globalCompositeOperation, fillStyle });
  context.fillRect(0, 0, image.width, image.height);
  context.globalCompositeOperation = "destination-in";
  context.drawImage(image, 0, 0);
  return context.canvas;
}

function toned(picture, layerName) {
  const { focus, map } = state.scene;
  const inFixedPixels = layerName === "fixed" || layerName === "aligned";
  const extent = Math.sqrt(
    (focus[1][0] - focus[0][0]) * (focus[1][1] - focus[0][1]) * (inFixedPixels ? 1 : map.areaScale),
  );
  const [enhance, isMoving] = [byId("enhance").checked, layerName !== "fixed"];
  const invert = isMoving && byId("invert").checked;
  const make = () => {
    let { image } = picture;
    if (enhance) image = enhanced(picture, state.scene[layerName].edge, extent * BACKGROUND);
    if (invert) image = mixed(image, "difference", "#fff");
    return enhance && isMoving ? mixed(image, "overlay", MOVING_TINT) : image;
  };
  return (picture.toned[[enhance, invert, isMoving]] ??= make());
}

function polygon(points, closed = true) {
  const path = new Path2D();
  for (const point of points) path.lineTo(...point);
  if (closed) path.closePath();
  return path;
}

// Draws "fixed", "moving", "aligned" or "unaligned" on a context that is in the pixels of that image.
function drawLayer(context, layerName, { clipped = true, alpha = 1 } = {}) {
  const layer = state.scene[layerName];
  context.save();
  if (layerName === "unaligned")
    context.setTransform(context.getTransform().multiply(asMatrix(state.scene.before).inverse()));
  if (clipped) context.clip(polygon(layer.edge));
  context.globalAlpha = alpha;
  layer.pictures.forEach((picture, order) => {
    const finer = layer.pictures[order + 1];
    context.save();
    if (finer && alpha < 1) {
      // Two pictures of one place would add up to more than `alpha`.
      const around = new Path2D();
      for (const each of [picture, finer]) around.rect(...rectangle(each.box));
      context.clip(around, "evenodd");
    }
    context.drawImage(toned(picture, layerName), ...rectangle(picture.box));
    context.restore();
  });
  context.restore();
}
