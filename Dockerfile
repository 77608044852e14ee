# yabby for a machine of its own. docs/start/install.md says how to use it.
FROM python:3.11-slim-bookworm AS build

RUN pip install --no-cache-dir 'uv>=0.13,<0.14'
ENV UV_PROJECT_ENVIRONMENT=/opt/yabby UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source

# With spaces or commas between them: browser speech dingtalk discord feishu line qq slack wecom whatsapp
ARG EXTRAS=""
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project $(for each in $(echo "$EXTRAS" | tr , ' '); do echo "--extra=$each"; done)

COPY README.md LICENSE ./
COPY docs/guides docs/guides
COPY docs/reference docs/reference
COPY docs/start docs/start
COPY src src
RUN uv sync --frozen --no-dev --no-editable --inexact


FROM python:3.11-slim-bookworm

ARG EXTRAS=""
# More of Debian's packages, for the agent's commands, skills and MCP servers.
ARG PACKAGES=""
# libgomp1 is for the embedded model, and file brings libmagic. bubblewrap is used only where namespaces are allowed.
RUN packages="bubblewrap ca-certificates curl git libgomp1 $PACKAGES" \
    && case "$EXTRAS" in *browser*) packages="$packages chromium fonts-noto-cjk" ;; esac \
    && case "$EXTRAS" in *speech* | *line*) packages="$packages ffmpeg" ;; esac \
    && case "$EXTRAS" in *whatsapp*) packages="$packages file" ;; esac \
    && apt-get update \
    && apt-get install --yes --no-install-recommends $packages \
    && rm -rf /var/lib/apt/lists/*

# A new volume takes its owner and mode from the folder that it is mounted on.
RUN useradd --create-home --uid 1000 yabby \
    && install -d -o yabby -g yabby -m 700 /home/yabby/.yabby /home/yabby/.cache

# Only the command is on the PATH, so that the agent's python3 is the system's.
COPY --from=build /opt/yabby /opt/yabby
RUN ln -s /opt/yabby/bin/yabby /usr/local/bin/yabby

USER yabby
WORKDIR /home/yabby
ENV YABBY_IN_IMAGE=1
VOLUME ["/home/yabby/.yabby", "/home/yabby/.cache"]
EXPOSE 18800

HEALTHCHECK --interval=60s --timeout=10s --start-period=60s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:18800/health"]

# A published port does not reach the container's own loopback.
ENV YABBY_GATEWAY_HOST=0.0.0.0
CMD ["yabby", "gateway", "--port=18800"]
