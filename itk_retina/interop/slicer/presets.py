"""The bundled elastix parameter maps as SlicerElastix presets."""

from xml.etree import ElementTree

from itk_retina.interop.elastix.parameter_maps import CHAINS, FAMILIES, FOLDER


def slicer_presets() -> dict[str, dict[str, str]]:
    """For each SlicerElastix preset, its folder's name and the text of its files.

    There is none for the thin-plate spline, since SlicerElastix cannot pass elastix its control points.
    """
    presets = {}
    for family, content in FAMILIES.items():
        for model in (model for model in CHAINS if model != "tps"):
            name, paths = (
                f"itk-retina-{family}-{model}",
                [FOLDER / f"{family}_{step}.txt" for step in CHAINS[model]],
            )
            root = ElementTree.Element("ElastixParameterSetDatabase")
            about = f"itk-retina: {model}, by mutual information"
            attributes = {"id": name, "modality": "multimodal", "content": content, "description": about}
            preset = ElementTree.SubElement(root, "ParameterSet", attributes, publications="")
            listed = ElementTree.SubElement(preset, "ParameterFiles")
            listed.extend([ElementTree.Element("File", Name=path.name) for path in paths])
            ElementTree.indent(root)
            presets[name] = {path.name: path.read_text(encoding="utf-8") for path in paths}
            presets[name]["preset.xml"] = ElementTree.tostring(root, encoding="unicode") + "\n"
    return presets
