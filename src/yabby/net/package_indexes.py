"""The package indexes that a command may download from without approval, and which of their paths hold packages.

A request's path can carry data, so a site belongs here only if no stranger can read the paths that it is asked for.
That rules out Go's module proxies, which fetch from whatever host a path names. Several of the mirrors below run such a
proxy beside their packages, so each site is listed with the folders that may be read.
"""

import re
from urllib.parse import unquote

_WHOLE_SITE = ("/",)
_TUNA_LAYOUT = ("/pypi/", "/crates.io-index/", "/crates.io/", "/rubygems/", "/anaconda/")
_TENCENT_LAYOUT = ("/pypi/", "/npm/", "/rubygems/")
_HUAWEI_LAYOUT = ("/repository/pypi/", "/repository/npm/", "/repository/rubygems/")

INDEXES: dict[str, tuple[str, ...]] = {
    "pypi.org": ("/simple/", "/pypi/", "/project/", "/packages/"),
    "files.pythonhosted.org": ("/packages/",),
    "download.pytorch.org": ("/whl/",),
    "download-r2.pytorch.org": ("/whl/",),
    "registry.npmjs.org": _WHOLE_SITE,
    "registry.yarnpkg.com": _WHOLE_SITE,
    "crates.io": ("/api/v1/crates/",),
    "index.crates.io": _WHOLE_SITE,
    "static.crates.io": ("/crates/",),
    "rubygems.org": _WHOLE_SITE,
    "index.rubygems.org": _WHOLE_SITE,
    "conda.anaconda.org": ("/conda-forge/", "/bioconda/"),
    "repo.anaconda.com": ("/pkgs/",),
    # Mirrors in China
    "pypi.tuna.tsinghua.edu.cn": ("/simple/", "/pypi/", "/packages/"),
    "mirrors.tuna.tsinghua.edu.cn": _TUNA_LAYOUT,
    "mirrors.bfsu.edu.cn": _TUNA_LAYOUT,
    "mirrors.ustc.edu.cn": _TUNA_LAYOUT,
    "mirrors.aliyun.com": ("/pypi/", "/pytorch-wheels/", "/crates.io-index/", "/crates/", "/rubygems/"),
    "mirrors.cloud.tencent.com": _TENCENT_LAYOUT,
    "mirrors.tencent.com": _TENCENT_LAYOUT,
    "repo.huaweicloud.com": _HUAWEI_LAYOUT,
    "mirrors.huaweicloud.com": _HUAWEI_LAYOUT,
    "registry.npmmirror.com": _WHOLE_SITE,
    "cdn.npmmirror.com": ("/packages/", "/binaries/"),
}

FILE_HOSTS = {
    "registry.npmmirror.com": "cdn.npmmirror.com",
    "download.pytorch.org": "download-r2.pytorch.org",
    "crates.io": "static.crates.io",
}
"""The site to which an index sends its clients for the files themselves."""

# No query, and nothing that a server could read as another folder, such as "..", ";", a backslash or a second "%".
_PLAIN_PATH = re.compile(r"(?!.*(?:/\.\.|//))/[\w@./+!~=,-]*", re.A)


def is_package_path(site: str, target: str) -> bool:
    """Whether a request's target, which is its path and query, lies among the packages of a known index."""
    return bool(_PLAIN_PATH.fullmatch(unquote(target))) and f"{target}/".startswith(INDEXES.get(site, ()))
