"""Opens files with Slicer's own readers, in a process of its own, since it brings another build of ITK.

Reads a JSON list of jobs from standard input, and prints what Slicer made of each.
"""

import json
import sys

import slicer
import vtk


def new_scene():
    scene, application = slicer.vtkMRMLScene(), slicer.vtkMRMLApplicationLogic()
    application.SetMRMLScene(scene)
    logics = {"application": application}
    for name in ("Markups", "Transform", "Volumes"):
        logics[name] = getattr(slicer, f"vtkSlicer{name}Logic")()
        logics[name].SetMRMLApplicationLogic(application)
        logics[name].SetMRMLScene(scene)
    return scene, logics


def world_to_voxels(volume):
    """The transform by which Slicer's views look up a volume."""
    to_voxels, matrix = vtk.vtkGeneralTransform(), vtk.vtkMatrix4x4()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(None, volume.GetParentTransformNode(), to_voxels)
    volume.GetRASToIJKMatrix(matrix)
    to_voxels.PostMultiply()
    to_voxels.Concatenate(matrix)
    return to_voxels


def opened(job):
    scene, logics = new_scene()
    names = job.get("volumes", ("fixed", "moving", "registered"))
    if "scene" in job:
        scene.SetURL(job["scene"])
        assert scene.Connect()
    else:
        for name in names:
            logics["Volumes"].AddArchetypeVolume(job[name], name, 0)
        transform = logics["Transform"].AddTransform(job["transform"], scene)
        scene.GetFirstNodeByName("moving").SetAndObserveTransformNodeID(transform.GetID())
    volumes = {name: scene.GetFirstNodeByName(name) for name in names}
    to_world = world_to_voxels(volumes[names[0]]).GetInverse()
    world = [to_world.TransformDoublePoint(voxel) for voxel in job["voxels"]]
    found = {
        name: [*map(world_to_voxels(node).TransformDoublePoint, world)] for name, node in volumes.items()
    }
    found["channels"] = [node.GetImageData().GetNumberOfScalarComponents() for node in volumes.values()]
    for name in ("fixed points", "moving points"):
        if marks := scene.GetFirstNodeByName(name):
            places = map(marks.GetNthControlPointPositionWorld, range(marks.GetNumberOfControlPoints()))
            found[name] = [world_to_voxels(volumes["fixed"]).TransformDoublePoint(*place) for place in places]
    if view := scene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode"):
        layers = view.GetBackgroundVolumeID(), view.GetForegroundVolumeID()
        found["layers"] = [scene.GetNodeByID(layer).GetName() for layer in layers]
    return found


if __name__ == "__main__":
    print(json.dumps([opened(job) for job in json.load(sys.stdin)]))
