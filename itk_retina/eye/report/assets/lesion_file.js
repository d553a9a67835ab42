// lesions.geojson, which has a feature for each image with a lesion or a date.

const LESIONS_FILE = "lesions.geojson";
// The file counts from the corner of the first pixel, as QuPath does, and the page from its centre.
const CORNER = [0.5, 0.5];

// More are too many to edit, and to draw at once.
const MAX_POINTS = 10000;

const recorded = () => images.filter(({ lesion }) => lesion.shape.rings.length || lesion.date);

// Closed, and by RFC 7946 with a hole running against its outer ring.
function filedRing(ring, place) {
  const turned = areaAndCentre(ring).positive === (place === 0) ? ring : ring.toReversed();
  return [...turned, turned[0]].map((pixel) => plus(pixel, CORNER).map((value) => Number(value.toFixed(3))));
}

function downloadLesions() {
  const features = recorded().map(({ index, identity, lesion }) => ({
    type: "Feature",
    geometry: {
      type: "MultiPolygon",
      coordinates: lesion.shape.polygons.map((rings) => rings.map(filedRing)),
    },
    properties: { image: index, identity, date: lesion.date || null },
  }));
  downloadFile(LESIONS_FILE, "application/geo+json", JSON.stringify({ type: "FeatureCollection", features }));
  for (const { lesion } of images) lesion.keep(true);
}

function ringsIn(geometry, image) {
  const polygons = { Polygon: [geometry?.coordinates], MultiPolygon: geometry?.coordinates }[geometry?.type];
  const listOf = (isItem) => (list) => Array.isArray(list) && list.every(isItem);
  const isPixel = (pixel) => listOf(Number.isFinite)(pixel) && pixel.length >= 2;
  if (!listOf(listOf(listOf(isPixel)))(polygons))
    throw new FileProblem(`the lesion of image ${image.index} is not made of polygons`);
  if (polygons.flat(2).length > MAX_POINTS)
    throw new FileProblem(`the lesion of image ${image.index} has over ${MAX_POINTS} points`);
  return polygons.flat().map((ring) => {
    const open = ring.length && distance(ring[0], ring.at(-1)) === 0 ? ring.slice(0, -1) : ring;
    if (open.length < 3 || open.some(([x, y]) => x < 0 || y < 0 || x > image.size[0] || y > image.size[1]))
      throw new FileProblem(`an outline of image ${image.index} leaves the image, or has under three points`);
    return open.map((pixel) => minus(pixel, CORNER));
  });
}

// The `rings` and the `date` of each of this page's images that the file names, and how many `others` it has.
function readLesions(text) {
  let features;
  try {
    ({ features } = JSON.parse(text));
  } catch {
    throw new FileProblem("it is not JSON");
  }
  if (!Array.isArray(features)) throw new FileProblem("it is no FeatureCollection");
  const found = new Map();
  let others = features.length;
  for (const feature of features) {
    const { image: index, identity, date } = feature?.properties ?? {};
    const twins = images.filter((each) => each.identity === identity);
    const image = twins.find((each) => each.index === index) ?? twins[0];
    if (!image) continue;
    if (date && !isDate(date)) throw new FileProblem(`the date of image ${image.index} is not YYYY-MM-DD`);
    const earlier = found.get(image) ?? { rings: [], date: "" };
    const rings = [...earlier.rings, ...ringsIn(feature.geometry, image)];
    found.set(image, { rings, date: date || earlier.date });
    others--;
  }
  if (!found.size) throw new FileProblem("it names none of this page's images");
  return { found, others };
}

// Says what went wrong, if anything did. Undo brings back an image's earlier outlines.
function openLesions(text) {
  try {
    const { found, others } = readLesions(text);
    for (const [{ lesion }, { rings, date }] of found) {
      lesion.replace(pointsOf(rings));
      lesion.date = date || lesion.date;
    }
    return others
      ? `Left out: ${counted(others, "feature", "features")} of images that are not on this page.`
      : "";
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error;
    return `That file was not opened: ${error.message}.`;
  }
}

function showLesionsCommand() {
  const { start, where } = commandHere("lesions");
  byId("lesions-command").textContent = `${inNotebook ? "itk-retina lesions DIR" : start} ${LESIONS_FILE}`;
  byId("lesions-where").textContent = inNotebook
    ? "DIR is the folder that the eye is saved in. Run it where the download is."
    : location.protocol === "file:"
      ? `${where.replace(/(, in any folder)?\.$/, "")}, in the folder that holds the download.`
      : `${where} Put the download there first.`;
}
