"""Reads the XML parts of a document that is a zip file, within the limits on unpacked size.

Elements and attributes are matched by their local names, because strict and transitional Office files, and the
versions of each format, differ in their namespaces.
"""

import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, TypeAlias
from urllib.parse import unquote

from lxml import etree

from yabby.features.files.documents import limits

Element: TypeAlias = etree._Element

_PARSING: dict[str, Any] = {"resolve_entities": False, "no_network": True, "remove_comments": True, "remove_pis": True}


@dataclass(frozen=True)
class Relationship:
    kind: str
    target: str
    """The name of a part, or a link's address."""


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries = {each.filename.replace("\\", "/").lower(): each for each in archive.infolist()}
        self._unpacked = 0
        self._relationships: dict[str, dict[str, Relationship]] = {}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries

    def read(self, name: str) -> bytes:
        with self._open(name, limits.MAX_PART_MEGABYTES) as part:
            # Without a size, zipfile unpacks everything before it cuts to the size that the entry declares.
            return part.read(limits.MAX_PART_MEGABYTES * 1_000_000)

    def xml(self, name: str) -> Element:
        if (data := self.read(name)).count(b"<") > limits.MAX_PART_TAGS:
            raise limits.too_large(f"one of its parts has more than {limits.MAX_PART_TAGS:,} XML tags")
        root = etree.fromstring(data, etree.XMLParser(**_PARSING))
        _refuse_entities(root)
        return root

    def stream(self, name: str, *tags: str) -> Iterator[Element]:
        """Yield each element with one of these names once it is complete, and then drop it from memory."""
        with self._open(name, limits.MAX_UNPACKED_MEGABYTES) as part:
            for index, (_, element) in enumerate(etree.iterparse(part, tag=[f"{{*}}{x}" for x in tags], **_PARSING)):
                if index == 0:
                    _refuse_entities(element)
                yield element
                element.clear()
                if (previous := element.getprevious()) is not None and previous.tag == element.tag:
                    element.getparent().remove(previous)

    def relationships(self, name: str) -> dict[str, Relationship]:
        """Return what an Office part refers to, by id. The package itself has the name ""."""
        if name not in self._relationships:
            self._relationships[name] = self._read_relationships(name)
        return self._relationships[name]

    def _read_relationships(self, name: str) -> dict[str, Relationship]:
        folder, file = posixpath.split(name)
        if (listing := posixpath.join(folder, "_rels", f"{file}.rels")) not in self:
            return {}
        found = {}
        for each in self.xml(listing):
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = resolve(name, target)
            found[each.get("Id", "")] = Relationship(each.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, name: str, kind: str) -> list[str]:
        return [each.target for each in self.relationships(name).values() if each.kind == kind]

    def related_xml(self, name: str, kind: str) -> list[Element]:
        """Return the optional parts of one kind that a part refers to."""
        return [self.xml(each) for each in self.related(name, kind) if each in self]

    def _open(self, name: str, megabytes: int) -> IO[bytes]:
        if not (entry := self._entries.get(name.lower())):
            raise limits.damaged("document", f"its part {name} is missing")
        if entry.flag_bits & 1:
            raise limits.needs_password("file")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot limit the others
            raise limits.damaged("document", "it is compressed in a way that no office program uses")
        if entry.file_size > megabytes * 1_000_000:
            raise limits.too_large(f"one of its parts unpacks to more than {megabytes} MB")
        self._unpacked += entry.file_size
        if self._unpacked > limits.MAX_UNPACKED_MEGABYTES * 1_000_000:
            raise limits.too_large(f"it unpacks to more than {limits.MAX_UNPACKED_MEGABYTES} MB")
        return self._archive.open(entry)


def resolve(part: str, reference: str) -> str:
    """Return the name of the part that `reference`, written in `part`, points to."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), unquote(reference))).lstrip("/")


def tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def find(element: Element | None, path: str) -> Element | None:
    """Return the first element at a path of local names, such as "pPr/numPr"."""
    return None if element is None else element.find("{*}" + path.replace("/", "/{*}"))


def children(element: Element | None, name: str) -> list[Element]:
    return [] if element is None else list(element.iterchildren(f"{{*}}{name}"))


def descendants(element: Element | None, name: str) -> list[Element]:
    return [] if element is None else list(element.iterdescendants(f"{{*}}{name}"))


def attribute(element: Element | None, name: str, default: str = "") -> str:
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), default)


def relationship_id(element: Element | None, name: str = "id") -> str:
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.endswith(f"relationships}}{name}")), "")


def all_text(element: Element | None) -> str:
    return "" if element is None else "".join(element.itertext())


def _refuse_entities(element: Element) -> None:
    if (declarations := element.getroottree().docinfo.internalDTD) is not None and declarations.entities():
        raise limits.damaged("document", "it defines XML entities, which no office program does")
