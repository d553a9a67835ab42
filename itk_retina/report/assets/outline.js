// The points that the user clicks, and the disc outline through them.

const COLUMNS = ["fixed_x", "fixed_y", "moving_x", "moving_y"];
const OUTLINE_COLOUR = "#5cf2ff";
// A traced or automatic outline is opened as this many points, few enough to edit.
const EDITABLE_POINTS = 24;

// Each of `points` has a `fixed` and a `moving` pixel. The list is replaced and never changed, for undoing.
class Marks {
  points = [];
  saved = this.points;
  earlier = [];
  selected = -1;

  remember() {
    this.earlier.push(this.points);
  }

  replace(points, selected = -1) {
    this.remember();
    Object.assign(this, { points, selected });
  }

  undo() {
    Object.assign(this, { points: this.earlier.pop() ?? this.points, selected: -1 });
  }

  remove(index) {
    if (this.points[index]) this.replace(this.points.filter((_, other) => other !== index));
  }

  move(index, side, pixel) {
    this.points = this.points.with(index, this.placed(side, pixel, this.points[index]));
  }

  get complete() {
    return this.points.filter((point) => point.fixed && point.moving);
  }

  get unsaved() {
    return this.points.length > 0 && this.points !== this.saved;
  }

  download(name) {
    const rows = this.complete.map(({ fixed, moving }) =>
      [...fixed, ...moving].map((value) => Number(value.toFixed(3))),
    );
    downloadCsv(name, COLUMNS, rows);
    this.saved = this.points;
  }

  drawHandles(context, pane, colour, radius) {
    this.points.forEach((point, index) => {
      if (!point[pane.side]) return;
      const [place] = pane.toScreen([point[pane.side]]);
      strokeBoldly(context, circle(place, radius), index === this.selected ? "#fff" : colour);
    });
  }
}

function distanceToEdge(point, from, to) {
  const [edge, offset] = [minus(to, from), minus(point, from)];
  const share = clamp(sum(scaled(edge, offset)) / sum(scaled(edge, edge)) || 0, 0, 1);
  return distance(offset, times(edge, share));
}

// The fixed pixels in a CSV file, or the problem with it.
function readOutline(text, size) {
  const lines = text.split(/\r\n|\r|\n/);
  const top = lines.findIndex((line) => /fixed.?x/i.test(line) && /fixed.?y/i.test(line));
  if (top < 0) return { problem: "it has no columns fixed_x and fixed_y" };
  const delimiter = /[;\t]/.exec(lines[top])?.[0] ?? ",";
  const cellsOf = (line) => line.split(delimiter).map((cell) => cell.replaceAll('"', "").trim());
  const header = cellsOf(lines[top]);
  const columns = [/^fixed.?x$/i, /^fixed.?y$/i].map((name) => header.findIndex((cell) => name.test(cell)));
  const pixels = [];
  for (const [index, line] of lines.entries()) {
    if (index <= top || !/\w/.test(line)) continue;
    const cells = cellsOf(line);
    if (cells.slice(header.length).some(Boolean))
      return { problem: `line ${index + 1} has more cells than the header` };
    const pixel = columns.map((column) => Number(cells[column]?.replace(",", ".") || NaN));
    if (pixel.some(Number.isNaN))
      return { problem: `line ${index + 1} lacks a plain number under fixed_x or fixed_y` };
    // An outline that was drawn on the moving image may reach a little past the fixed one.
    if (pixel.some((value, axis) => Math.abs(value - size[axis] / 2) > size[axis]))
      return { problem: `line ${index + 1} lies far outside the fixed image` };
    pixels.push(pixel);
  }
  return pixels.length < 3 ? { problem: "it has fewer than 3 points" } : { pixels };
}

class Outline extends Marks {
  hint =
    "Click round the edge of the disc, on either image. Drag a point to move it; right-click to remove it.";
  curve = null;
  measurement = null;
  // Why the last action did nothing.
  refusal = "";

  placed(side, pixel) {
    return { [side]: pixel, [otherSide(side)]: state.scene.map.carry(pixel, side, otherSide(side)) };
  }

  // A new point joins the nearest edge, which is the closing one while the user goes round in order.
  add(side, pixel) {
    const ring = this.points.map((point) => point[side]);
    if (ring.length >= data.disc.maxClicks) {
      this.refusal = `An outline has at most ${data.disc.maxClicks} points; move or remove some.`;
      return;
    }
    const gaps = ring.map((from, index) => distanceToEdge(pixel, from, following(ring, index)));
    const tied = ring.map((_, index) => index).filter((index) => gaps[index] <= Math.min(...gaps) + 1e-9);
    const detour = (index) =>
      distance(ring[index], pixel) + distance(pixel, following(ring, index)) - chordsOf(ring)[index];
    const after =
      ring.length < 3 || tied.includes(ring.length - 1)
        ? ring.length - 1
        : tied.sort((a, b) => detour(a) - detour(b))[0];
    this.replace(this.points.toSpliced(after + 1, 0, this.placed(side, pixel)), after + 1);
  }

  open(text) {
    const { pixels, problem } = readOutline(text, state.scene.fixed.size);
    if (problem) {
      this.refusal = `That file is no outline of this pair: ${problem}.`;
      return;
    }
    const count = pixels.length > data.disc.maxClicks ? EDITABLE_POINTS : pixels.length;
    this.replace(
      Array.from({ length: count }, (_, index) =>
        this.placed("fixed", pixels[Math.floor((index * pixels.length) / count)]),
      ),
    );
  }

  update() {
    const [eye, side] = [byId("eye").value, byId("measured").value];
    this.curve = smoothOutline(this.points.map((point) => point.fixed));
    const tangled = this.curve && crossesItself(this.curve);
    this.measurement = this.curve && !tangled ? measureOn(side, this.curve, eye) : null;
    byId("outline-state").textContent = this.refusal || this.advice(tangled, eye);
    this.refusal = "";
    byId("save-outline").disabled = !this.measurement;
    byId("disc-command").textContent =
      `itk-retina disc RESULT_FOLDER --outline outline.csv${eye && ` --eye ${eye}`}`;
    this.tabulate();
    plotRadii(byId("tsnit"), this.measurement, OUTLINE_COLOUR);
  }

  advice(tangled, eye) {
    if (tangled) return "The outline crosses itself. Move or remove a point.";
    if (!this.curve) return "Click eight or so points round the disc.";
    if (!eye)
      return data.eyes.length
        ? "The two files name different eyes. Choose one for the radii."
        : "Choose the eye for the radii: the files do not name it.";
    const beyond = (side) => (point) => !liesOn(side, state.scene.map.carry(point, "fixed", side));
    const left = ["fixed", "moving"].find((side) => this.curve.some(beyond(side)));
    if (left) return `The outline leaves the ${left} image, so the map is extrapolated there.`;
    if (state.scene.map.mirrors) return "One image mirrors the other, so the quadrants are wrong on one.";
    return this.measurement.unit === "mm" ? "" : "In pixels, since neither file has a scale.";
  }

  tabulate() {
    const { area, radii = [], unit } = this.measurement ?? {};
    const shown = (value) => (unit === "mm" ? value.toFixed(3) : value.toFixed(value < 1000 ? 1 : 0));
    const rows = unit ? [["Area", `${shown(area)} ${unit}\u00b2`]] : [];
    if (radii.length) {
      const quadrant = (number) => radii.filter((_, index) => data.disc.quadrantOf[index] === number);
      const groups = [
        ["mean", radii],
        ...data.disc.quadrants.map((name, number) => [name, quadrant(number)]),
      ];
      rows.push(
        ...groups.map(([name, values]) => [
          name[0].toUpperCase() + name.slice(1),
          `${shown(mean(values))} ${unit}`,
        ]),
      );
    }
    const cells = rows.flatMap((row) =>
      row.map((textContent, index) =>
        Object.assign(document.createElement(index ? "dd" : "dt"), { textContent }),
      ),
    );
    byId("measures").replaceChildren(...cells);
  }

  draw(context, pane) {
    if (this.curve) strokeBoldly(context, polygon(pane.toScreen(this.curve, "fixed")), OUTLINE_COLOUR);
    if (state.tool !== "outline") return;
    this.drawHandles(context, pane, OUTLINE_COLOUR, 4);
    if (!this.measurement?.rim.length) return;
    const [centre, ...rim] = pane.toScreen(
      [this.measurement.centre, ...this.measurement.rim],
      byId("measured").value,
    );
    [..."TSNI"].forEach((letter, index) => {
      const end = rim[(index * rim.length) / 4];
      writeBoldly(context, letter, plus(end, times(minus(end, centre), 16 / distance(end, centre))), "#fff");
    });
  }
}

const outline = new Outline();
