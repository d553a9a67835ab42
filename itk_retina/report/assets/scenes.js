// The scenes of a pair, unpacked.

for (const scene of data.scenes) {
  scene.map = mapOf(scene.map);
  scene.grid.shifts = unpackedPoints(scene.grid.shifts);
  for (const layer of [scene.fixed, scene.moving, scene.aligned, scene.unaligned])
    layer.pictures = layer.pictures.map((place) => data.pictures[place]);
}
state.scene = data.scenes[0];
for (const side of SIDES) names[side] = byId(`${side}-name`).textContent;
