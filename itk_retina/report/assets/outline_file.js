// Tables of points as files, which say what kind of points they hold and of which images, as in
// disc/outline_file.py.

const COLUMNS = ["fixed_x", "fixed_y", "moving_x", "moving_y", "kind", "images"];

// Many pairs share their folder's name or their files' names, so digits of the images' identities follow.
function downloadName(kind) {
  const stems = SIDES.map((side) => names[side].replace(/\.\w+(?=#|$)/, ""));
  const words = [folderName(), ...stems, data.images.map((identity) => identity.slice(0, 3)).join(""), kind];
  const plain = words.filter(Boolean).map((word) => word.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 24));
  return `${plain.join("_").replace(/^[-_]+/, "")}.csv`;
}

function downloadPoints(kind, points) {
  const numbers = ({ fixed, moving }) => [...fixed, ...moving].map((value) => Number(value.toFixed(3)));
  const rows = points.map((point) => [...numbers(point), kind, data.images.join("-")]);
  downloadCsv(downloadName(kind), COLUMNS, rows);
}

// Each row has the pixel of each image that has columns, and its `label`.
function rowsOf(text) {
  const lines = text.split(/\r\n|\r|\n/);
  const top = lines.findIndex((line) => /fixed.?x/i.test(line) && /fixed.?y/i.test(line));
  if (top < 0) throw new FileProblem("it has no columns fixed_x and fixed_y");
  const delimiter = /[;\t]/.exec(lines[top])?.[0] ?? ",";
  const cellsOf = (line) => line.split(delimiter).map((cell) => cell.replaceAll('"', "").trim());
  const header = cellsOf(lines[top]).map((cell) => cell.toLowerCase().replace(/[\W_]/g, ""));
  const sides = SIDES.filter((side) => side === "fixed" || header.includes("movingx"));
  return lines.flatMap((line, index) => {
    if (index <= top || !/\w/.test(line)) return [];
    const cells = cellsOf(line);
    if (cells.slice(header.length).some(Boolean))
      throw new FileProblem(`line ${index + 1} has more cells than the header`);
    const under = (column) => cells[header.indexOf(column)] ?? "";
    const pixels = sides.map((side) => {
      const pixel = [..."xy"].map((axis) => Number(under(side + axis).replace(",", ".") || NaN));
      if (pixel.every(Number.isFinite)) return [side, pixel];
      throw new FileProblem(`line ${index + 1} lacks a plain number under ${side}_x or ${side}_y`);
    });
    return { ...Object.fromEntries(pixels), label: `${under("kind")} ${under("images")}`.trim() };
  });
}

// The image that holds more of the points. Off an image, the map is a guess.
function holderOf(points) {
  const count = (side) => points.filter((point) => point[side] && liesOn(side, point[side])).length;
  return count("moving") > count("fixed") ? "moving" : "fixed";
}

// The `pixels` of an outline on one `side`, and a `remark` unless it is known to be of this very result.
function readOutline(text, fileName) {
  const rows = rowsOf(text);
  const labels = new Set(rows.map((row) => row.label).filter(Boolean));
  if (labels.size > 1) throw new FileProblem("it joins the rows of several files");
  const [kind, images] = (
    [...labels][0] ?? (fileName.startsWith("landmarks") ? "landmarks" : "outline")
  ).split(" ");
  if (kind !== "outline") throw new FileProblem("it holds landmarks");
  if (rows.length < 3) throw new FileProblem("it has fewer than 3 points");
  const named = images?.split("-") ?? data.images;
  const halfOf = (side) =>
    [side, otherSide(side)].find((half) => named[SIDES.indexOf(half)] === data.images[SIDES.indexOf(side)]);
  const shared = SIDES.filter(halfOf);
  if (!shared.length) throw new FileProblem("it is of another pair's images");
  const points = rows.map((row) => Object.fromEntries(shared.map((side) => [side, row[halfOf(side)]])));
  const side = holderOf(points);
  if (!points.some((point) => point[side] && liesOn(side, point[side])))
    throw new FileProblem("it lies outside the images");
  const { map } = state.scene;
  const tolerance = data.disc.pairTolerance * Math.max(Math.sqrt(map.areaScale), 1);
  const moved = points.some(
    ({ fixed, moving }) => fixed && moving && distance(map.toMoving(fixed), moving) > tolerance,
  );
  if (moved && !images) throw new FileProblem("its fixed and moving points do not match in this result");
  const remark = [
    shared.length < 2 &&
      `That outline is of another pair, which shares only the ${side} image with this one.`,
    moved && `That outline was drawn under another alignment. It lies as it did on the ${side} image.`,
    !images && "That file does not name its images. Check that it is an outline of this pair.",
  ].find(Boolean);
  return { side, pixels: points.map((point) => point[side]), remark };
}
