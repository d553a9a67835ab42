// Why a disc's figures are not to be trusted: the tests of disc/measured.py and disc/scale.py.

const diametersOf = ({ radii }) =>
  radii.slice(radii.length / 2).map((radius, index) => radius + radii[index]);
const namedEyes = () => [...new Set(Object.values(data.eyes))].filter(Boolean);
const brief = (value) => Number(value.toPrecision(3));

function eyeDoubt(eye) {
  const against = SIDES.filter((side) => eye && data.eyes[side] && data.eyes[side] !== eye);
  if (!against.length) return "";
  const stated = `The ${against.join(" and the ")} image's file names the ${data.eyes[against[0]]} eye.`;
  return `${stated} If that is right, temporal and nasal are exchanged here.`;
}

function impossibleSize(measurement) {
  const [[smallest, largest], [narrowest, widest]] = [data.disc.areaMm2, data.disc.diameterMm];
  const [{ area }, diameters] = [measurement, diametersOf(measurement)];
  const [least, most] = [Math.min(...diameters), Math.max(...diameters)];
  if (area < smallest || area > largest)
    return `an area of ${brief(area)} mm\u00b2, where discs have ${smallest} to ${largest}`;
  if (least < narrowest || most > widest)
    return `diameters of ${brief(least)} to ${brief(most)} mm, where discs have ${narrowest} to ${widest}`;
  return "";
}

// `measured` has each image's measurement.
function scaleDoubts(measured) {
  const calibrated = SIDES.filter((side) => state.scene[side].calibrated);
  const doubts = calibrated.map((side) => {
    const advice = `Check the outline, or add --${side}-spacing-mm to the command.`;
    const size = impossibleSize(measured[side]);
    return size && `By the ${side} image's scale the disc has ${size}. ${advice}`;
  });
  const [first, second] = SIDES.map((side) => diametersOf(measured[side]));
  const factor = Math.max(
    ...first.map((length, index) => Math.max(length / second[index], second[index] / length)),
  );
  if (calibrated.length > 1 && factor > data.disc.scalesAgree)
    doubts.push(`The two images' scales conflict by a factor of ${brief(factor)}, so at least one is wrong.`);
  return doubts;
}

function edgeDoubts(curves) {
  return SIDES.filter((side) => !curves[side].every((point) => liesOn(side, point))).map(
    (side) => `The outline leaves the ${side} image, so the map is extrapolated there.`,
  );
}
