"""The Slicer scene that opens an export with the transform applied."""

from collections.abc import Mapping
from xml.etree import ElementTree

from itk_retina.images.image import Image
from itk_retina.io.points import PointSet

_TRANSFORM = "vtkMRMLTransformNode1"
_POINT_COLOURS = {"fixed": "0 1 1", "moving": "1 0.5 0"}


def scene(images: Mapping[str, Image], marks: Mapping[str, PointSet]) -> str:
    """MRML for NAME.nrrd, NAME_points.mrk.json and transform.h5, which moves whatever is named "moving"."""
    root = ElementTree.Element("MRML", version="Slicer4.4.0")

    def node(tag: str, kind: str, **attributes: str) -> str:
        """Add a node of the class vtkMRML<kind>Node, and give its id."""
        identity = f"vtkMRML{kind}Node{len(root.findall(tag)) + 1}"
        ElementTree.SubElement(root, tag, {"id": identity, "name": kind} | attributes)
        return identity

    def references(name: str, storage: str, display: str) -> str:
        return f"display:{display};storage:{storage};" + f"transform:{_TRANSFORM};" * (name == "moving")

    storage = node("TransformStorage", "TransformStorage", fileName="transform.h5")
    node("Transform", "Transform", name="moving to fixed", references=f"storage:{storage};")
    volumes = {}
    for name, image in images.items():
        shown = {"colorNodeID": "vtkMRMLColorTableNodeGrey", "autoWindowLevel": "1"}
        if image.channels > 1:
            storage = node("NRRDStorage", "NRRDStorage", fileName=f"{name}.nrrd")
            display = node("VectorVolumeDisplay", "VectorVolumeDisplay", **shown)
            tag = kind = "VectorVolume"
        else:
            storage = node("VolumeArchetypeStorage", "VolumeArchetypeStorage", fileName=f"{name}.nrrd")
            display = node("VolumeDisplay", "ScalarVolumeDisplay", **shown)
            tag, kind = "Volume", "ScalarVolume"
        volumes[name] = node(tag, kind, name=name, references=references(name, storage, display))
    for name, found in marks.items():
        storage = node("MarkupsJsonStorage", "MarkupsJsonStorage", fileName=f"{name}_points.mrk.json")
        kind = "MarkupsClosedCurve" if found.closed else "MarkupsFiducial"
        display_kind = "MarkupsDisplay" if found.closed else "MarkupsFiducialDisplay"
        display = node(display_kind, display_kind, selectedColor=_POINT_COLOURS[name])
        node(kind, kind, name=f"{name} points", references=references(name, storage, display))
    layers = f"backgroundVolume:{volumes['fixed']};foregroundVolume:{volumes['moving']};"
    red = {"singletonTag": "Red", "layoutName": "Red"}
    node("SliceComposite", "SliceComposite", **red, references=layers, foregroundOpacity="0.5")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
