# An image with both agents and the tools that Skills commonly call:
#
#     docker build -t skilled-agents contrib/docker
#     skilled run --sandbox docker --image skilled-agents --baseline
#
# To pin an agent, add --build-arg CLAUDE_CODE=VERSION or --build-arg CODEX=VERSION.
ARG BASE=node:22-bookworm-slim
FROM $BASE

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl git jq procps python3 python3-pip python3-venv python-is-python3 ripgrep unzip \
    && rm -rf /var/lib/apt/lists/*

ARG CLAUDE_CODE=latest
ARG CODEX=latest
RUN npm install --global "@anthropic-ai/claude-code@$CLAUDE_CODE" "@openai/codex@$CODEX" \
        --allow-scripts=@anthropic-ai/claude-code \
    && npm cache clean --force \
    && claude --version \
    && codex --version

# The container is thrown away, so pip may install beside the system's own packages.
ENV LANG=C.UTF-8 PIP_BREAK_SYSTEM_PACKAGES=1
