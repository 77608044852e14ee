"""Reads a PowerPoint file: each slide's shapes, speaker notes and comments."""

from collections.abc import Iterator, Mapping

from yabby.features.files.documents import drawings, text
from yabby.features.files.documents.package import (
    Element,
    Package,
    Relationship,
    all_text,
    attribute,
    children,
    descendants,
    find,
    relationship_id,
    tag,
)


def blocks(package: Package, main: str) -> Iterator[str]:
    parts = package.relationships(main)
    slides = [parts[relationship_id(each)].target for each in children(find(package.xml(main), "sldIdLst"), "sldId")]
    author_lists = package.related_xml(main, "commentAuthors") + package.related_xml(main, "authors")
    authors = {attribute(each, "id"): attribute(each, "name") for listed in author_lists for each in listed}
    for number, name in enumerate(slides, 1):
        slide = package.xml(name)
        yield text.slide_heading(number, len(slides), slide.get("show") in ("0", "false"))
        yield from _shapes(package, find(slide, "cSld/spTree"), package.relationships(name))
        for notes in package.related_xml(name, "notesSlide"):
            shapes = [each for each in descendants(notes, "sp") if _placeholder(each) in ("body", "")]
            yield from text.speaker_notes(line for shape in shapes for line in drawings.paragraphs(shape, {}))
        for comments in package.related_xml(name, "comments"):
            for each in comments.iter("{*}cm", "{*}reply"):
                words = all_text(find(each, "text")) or " ".join(drawings.paragraphs(find(each, "txBody"), {}))
                yield text.comment(words, authors.get(attribute(each, "authorId")))


def _shapes(package: Package, group: Element | None, relationships: Mapping[str, Relationship]) -> Iterator[str]:
    for shape in sorted(children(group, "*"), key=lambda each: not _is_title(each)):
        match tag(shape):
            case "sp" if _is_title(shape):
                if title := " ".join(" ".join(drawings.paragraphs(shape, relationships)).split()):
                    yield f"# {title}"
            case "sp" if _placeholder(shape) != "sldNum":
                yield from drawings.paragraphs(shape, relationships)
            case "grpSp":
                yield from _shapes(package, shape, relationships)
            case "AlternateContent":
                yield from _shapes(package, find(shape, "Choice"), relationships)
            case "graphicFrame":
                yield from drawings.graphic(package, find(shape, "graphic/graphicData"), relationships)
            case "pic":
                yield text.picture(attribute(find(shape, "nvPicPr/cNvPr"), "descr"))


def _placeholder(shape: Element) -> str:
    return attribute(find(shape, "nvSpPr/nvPr/ph"), "type")


def _is_title(shape: Element) -> bool:
    return _placeholder(shape) in ("title", "ctrTitle")
