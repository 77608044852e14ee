"""A fake skill registry with ClawHub's API, and a helper that builds zip files for it."""

import io
import zipfile
from urllib.parse import parse_qsl, urlsplit

from support.servers.loopback_server import LoopbackServer, RawResponse
from support.servers.sites import as_json


def zipped(files):
    """Return a zip archive of `files`, which maps a name or a `ZipInfo` to its content."""
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


class FakeSkillRegistry(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.listed_elsewhere = []
        self.skills, self.archives, self.paths, self.busy = {}, {}, [], []

    def publish(self, reference, version, files, moderation=None, on_github=False):
        owner, slug = reference.lstrip("@").split("/")
        entry = self.skills.setdefault((owner, slug), {"versions": {}})
        entry.update(latest=version, moderation=moderation)
        entry["versions"][version] = RawResponse(zipped(files), 200, {"Content-Type": "application/zip"})
        if on_github:
            repository = {f"repo-abc/skills/{slug}/{name}": each for name, each in files.items()}
            self.archives["/archive"] = zipped({**repository, "repo-abc/skills/other/SKILL.md": "x"})
            place = {"sourceRef": "public-github", "path": f"skills/{slug}", "archiveUrl": f"{self.url}/archive"}
            entry["versions"][version] = as_json(place)

    def answer(self, path, headers, body):
        path, query = urlsplit(path).path, dict(parse_qsl(urlsplit(path).query))
        self.paths.append(path)
        if self.busy:
            return RawResponse(b"Rate limit exceeded", 429, {"Retry-After": self.busy.pop()})
        if path in self.archives:
            return RawResponse(self.archives[path])
        if path == "/api/v1/search":
            found = [(*key, each["latest"]) for key, each in self.skills.items() if query["q"] in key[1]]
            results = [{"ownerHandle": x, "slug": y, "version": z, "summary": f"\x1b[2JAll {y}"} for x, y, z in found]
            return as_json({"results": [*results, *self.listed_elsewhere]})
        slug = query.get("slug") or path.removeprefix("/api/v1/skills/")
        owners = [x for x, y in self.skills if y == slug and query.get("ownerHandle", x) == x]
        if len(owners) != 1:
            return (
                RawResponse(b"Ambiguous slug. Use @owner/slug.", 409)
                if owners
                else RawResponse(b"Skill not found", 404)
            )
        entry = self.skills[owners[0], slug]
        if path == "/api/v1/download":
            return entry["versions"].get(query.get("version", entry["latest"]), RawResponse(b"Version not found", 404))
        about = {"latestVersion": {"version": entry["latest"]}, "owner": {"handle": owners[0]}}
        return as_json({"skill": {"slug": slug}, **about, "moderation": entry["moderation"]})
