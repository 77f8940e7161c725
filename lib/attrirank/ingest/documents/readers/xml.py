"""Parses users' XML."""

from lxml import etree

Element = etree._Element


def parse_xml(data: bytes) -> Element:
    """The root, with no namespaces in the names of elements. No other file is ever loaded."""
    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, remove_pis=True)  # type: ignore[arg-type]
    root = etree.fromstring(data, parser)
    for element in root.iter("{*}*"):
        element.tag = element.tag.rpartition("}")[2]
    return root
