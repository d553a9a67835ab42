"""The Slicer scene that opens an export with the transform applied."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from itk_retina.io.points import PointSet

_POINT_COLOURS = {"fixed": "0 1 1", "moving": "1 0.5 0"}


class Volume(NamedTuple):
    """The image in `name`.nrrd, and the file of the transform that moves it onto the first one."""

    name: str
    channels: int
    transform: str | None = None


def scene(volumes: Sequence[Volume], marks: Mapping[str, PointSet] = {}) -> str:
    """MRML that shows the second volume over the first. NAME_points.mrk.json moves with the volume NAME."""
    root = ElementTree.Element("MRML", version="Slicer4.4.0")

    def node(tag: str, kind: str, **attributes: str) -> str:
        """Add a node of the class vtkMRML<kind>Node, and give its id."""
        identity = f"vtkMRML{kind}Node{len(root.findall(tag)) + 1}"
        ElementTree.SubElement(root, tag, {"id": identity, "name": kind} | attributes)
        return identity

    def references(name: str, storage: str, display: str) -> str:
        return f"display:{display};storage:{storage};" + moved.get(name, "")

    moved, ids = {}, []
    for name, channels, transform in volumes:
        if transform:
            storage = node("TransformStorage", "TransformStorage", fileName=transform)
            own = node(
                "Transform",
                "Transform",
                name=f"{name} to {volumes[0].name}",
                references=f"storage:{storage};",
            )
            moved[name] = f"transform:{own};"
        shown = {"colorNodeID": "vtkMRMLColorTableNodeGrey", "autoWindowLevel": "1"}
        if channels > 1:
            storage = node("NRRDStorage", "NRRDStorage", fileName=f"{name}.nrrd")
            display = node("VectorVolumeDisplay", "VectorVolumeDisplay", **shown)
            tag = kind = "VectorVolume"
        else:
            storage = node("VolumeArchetypeStorage", "VolumeArchetypeStorage", fileName=f"{name}.nrrd")
            display = node("VolumeDisplay", "ScalarVolumeDisplay", **shown)
            tag, kind = "Volume", "ScalarVolume"
        ids.append(node(tag, kind, name=name, references=references(name, storage, display)))
    for name, found in marks.items():
        storage = node("MarkupsJsonStorage", "MarkupsJsonStorage", fileName=f"{name}_points.mrk.json")
        kind = "MarkupsClosedCurve" if found.closed else "MarkupsFiducial"
        display_kind = "MarkupsDisplay" if found.closed else "MarkupsFiducialDisplay"
        display = node(display_kind, display_kind, selectedColor=_POINT_COLOURS[name])
        node(kind, kind, name=f"{name} points", references=references(name, storage, display))
    layers = f"backgroundVolume:{ids[0]};foregroundVolume:{ids[:2][-1]};"
    red = {"singletonTag": "Red", "layoutName": "Red"}
    node("SliceComposite", "SliceComposite", **red, references=layers, foregroundOpacity="0.5")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
